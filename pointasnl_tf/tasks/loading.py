"""Opening a saved task, with clear errors."""

import importlib.resources
import os
import zipfile
from pathlib import Path
from typing import Any

import keras

from pointasnl_tf.choices import READY_MADE
from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks.task import Task


def from_pretrained(name: str) -> Any:
    """Opens a ready-made model that comes with the package.

    Args:
        name: "airborne", which is a `SceneSegmenter` for airborne laser scans.

    Example:
        ```python
        labels = pa.tasks.from_pretrained("airborne").label("tile.laz")
        ```
    """
    if name not in READY_MADE:
        raise InputError(f"There is no ready-made model {name!r}, only {', '.join(READY_MADE)}. `load` opens your own.")
    with importlib.resources.as_file(importlib.resources.files("pointasnl_tf") / "weights" / f"{name}.keras") as path:
        return load(path)


def load(path: str | os.PathLike, compile: bool = False) -> Task:
    """Opens a saved task.

    Args:
        path: A `.keras` file, or a run's folder for its best model.
        compile: Whether to restore the optimiser too.
    """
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
