"""Tasks: a network together with all that raw data needs, saved as one file."""

from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.files import TrainingPlan, plan_training, predict_files, score_files
from pointasnl_tf.tasks.labeling import Labeling
from pointasnl_tf.tasks.loading import load
from pointasnl_tf.tasks.pretrained import load_pretrained
from pointasnl_tf.tasks.scene_segmenter import SceneSegmenter
from pointasnl_tf.tasks.shape_classifier import ShapeClassifier
from pointasnl_tf.tasks.task import Provenance, Task

__all__ = [
    "ClassTable",
    "Labeling",
    "Provenance",
    "SceneSegmenter",
    "ShapeClassifier",
    "Task",
    "TrainingPlan",
    "load",
    "load_pretrained",
    "plan_training",
    "predict_files",
    "score_files",
]
