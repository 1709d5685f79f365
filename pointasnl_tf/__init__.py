"""Point-cloud learning for TensorFlow. Importing the package registers every class for `keras.saving.load_model`."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

from pointasnl_tf import messages
from pointasnl_tf.errors import InputError

__all__ = ["InputError", "clouds", "layers", "models", "ops", "pipelines", "tasks", "training", "workflows"]

messages.show_by_default()
if sys.argv and Path(sys.argv[0]).stem == "pointasnl":
    # The command imports TensorFlow only once its flags are sound. TensorFlow reads these as it is imported.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Our kernels do that work, and its notice obeys no log level.
else:
    from pointasnl_tf import clouds, layers, models, ops, pipelines, tasks, training, workflows


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("pointasnl-tf")
    if name in (*__all__, "data_prep"):  # tensorflow-datasets is slow to import, so that one always waits.
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
