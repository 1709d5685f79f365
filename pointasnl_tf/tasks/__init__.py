"""Tasks: a network together with all that raw data needs, saved as one file."""

import importlib
from typing import Any

from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.labeling import Labeling
from pointasnl_tf.tasks.loading import from_pretrained, load
from pointasnl_tf.tasks.part_segmenter import PartSegmenter
from pointasnl_tf.tasks.pretrained import load_pretrained
from pointasnl_tf.tasks.provenance import Provenance
from pointasnl_tf.tasks.scene_segmenter import SceneSegmenter
from pointasnl_tf.tasks.shape_classifier import ShapeClassifier
from pointasnl_tf.tasks.task import Task
from pointasnl_tf.tasks.variants import ensemble, with_settings

__all__ = [
    "ClassTable",
    "Labeling",
    "PartSegmenter",
    "Provenance",
    "SceneSegmenter",
    "ShapeClassifier",
    "Task",
    "ensemble",
    "from_pretrained",
    "load",
    "load_pretrained",
    "with_settings",
]

_JOBS = ("explain", "noise_sweep", "plan_training", "plot_sweeps", "predict_files", "score_files", "sparsity_sweep")


def __getattr__(name: str) -> Any:
    """The jobs that take or give a task are also public here."""
    if name not in _JOBS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("pointasnl_tf.workflows"), name)
