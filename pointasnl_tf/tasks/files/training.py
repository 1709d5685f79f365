"""Training on a folder, of scenes or of shapes."""

import os
from typing import Any

import numpy as np

from pointasnl_tf.tasks.files.layout import READING_OPTIONS, Folder
from pointasnl_tf.tasks.files.plan import TrainingPlan
from pointasnl_tf.tasks.files.scene_plan import plan_scenes
from pointasnl_tf.tasks.files.shape_plan import plan_shapes

_INSPECTED_FILES = 8


def plan_training(data: str | os.PathLike, val_data: str | os.PathLike | None = None, **settings: Any) -> TrainingPlan:
    """Works out how to train on the files below `data`, and prints it. `.run(log_dir)` then trains.

    Files with a label for each point train a scene segmenter, and a subfolder for each class trains a shape
    classifier. `settings` are those of `plan_scenes` or `plan_shapes`.
    """
    reading = {name: settings[name] for name in READING_OPTIONS if name in settings}
    return (plan_shapes if holds_shapes(data, **reading) else plan_scenes)(data, val_data, **settings)


def holds_shapes(data: str | os.PathLike, **reading: Any) -> bool:
    """Whether the clouds lie in two or more subfolders, and have no labels of their own."""
    folder = Folder.find(data, reading)
    classes = set(map(folder.class_of, folder.files.paths))
    if None in classes or len(classes) < 2 or reading.get("label_field") or reading.get("label_suffix"):
        return False
    inspected = folder.files[:: -(-len(folder.files) // _INSPECTED_FILES)]
    return not any(cloud.label_field and np.ptp(cloud.labels) for cloud in inspected)
