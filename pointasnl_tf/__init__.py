"""Point-cloud learning for TensorFlow. Importing the package registers every class for `keras.saving.load_model`."""

import importlib
import importlib.metadata
from types import ModuleType

from pointasnl_tf import clouds, layers, models, ops, pipelines, tasks, training

__all__ = ["clouds", "layers", "models", "ops", "pipelines", "tasks", "training"]
__version__ = importlib.metadata.version("pointasnl-tf")


def __getattr__(name: str) -> ModuleType:
    if name == "data_prep":  # On first use, because tensorflow-datasets is slow to import.
        return importlib.import_module("pointasnl_tf.data_prep")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
