"""Opening a saved task, with clear errors."""

import os
import zipfile
from pathlib import Path

import keras

from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks.task import Task


def load(path: str | os.PathLike, compile: bool = False) -> Task:
    """Opens a `.keras` file, or the best model of a run folder. `compile` restores the optimiser too."""
    path = Path(path)
    if path.is_dir():
        path /= "best_model.keras"
    if not path.is_file():
        raise FileNotFoundError(f"{path}: there is no such model file.")
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a .keras model, or is cut off.")
    try:
        task = keras.saving.load_model(path, compile=compile)
    except (KeyError, OSError, TypeError, ValueError, zipfile.BadZipFile) as error:
        # Keras puts a model's whole configuration before the cause.
        cause = str(error).rpartition("Exception encountered: ")[2]
        raise InputError(f"{path} cannot be opened: {cause:.500}") from error
    if not isinstance(task, Task):
        raise InputError(f"{path} holds a bare {type(task).__name__}. Wrap it in a task from pointasnl_tf.tasks.")
    return task
