"""Point-cloud learning for TensorFlow. Importing the package registers every class for `keras.saving.load_model`."""

import importlib
import importlib.metadata
import os
import sys
from pathlib import Path
from types import ModuleType

if sys.argv and Path(sys.argv[0]).name == "pointasnl":
    # TensorFlow reads these as it is imported, which is before the command's own code runs.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Our kernels do that work, and its notice obeys no log level.

from pointasnl_tf import clouds, layers, models, ops, pipelines, tasks, training

__all__ = ["clouds", "layers", "models", "ops", "pipelines", "tasks", "training"]
__version__ = importlib.metadata.version("pointasnl-tf")


def __getattr__(name: str) -> ModuleType:
    if name == "data_prep":  # On first use, because tensorflow-datasets is slow to import.
        return importlib.import_module("pointasnl_tf.data_prep")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
