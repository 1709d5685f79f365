"""Tasks: a network together with all that raw data needs, saved as one file."""

from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.explanation import Explanation, explain
from pointasnl_tf.tasks.files import TrainingPlan, plan_training, predict_files, score_files
from pointasnl_tf.tasks.labeling import Labeling
from pointasnl_tf.tasks.loading import load
from pointasnl_tf.tasks.part_gallery import write_part_gallery
from pointasnl_tf.tasks.part_segmenter import PartSegmenter
from pointasnl_tf.tasks.pretrained import load_pretrained
from pointasnl_tf.tasks.robustness import Sweep, noise_sweep, plot_sweeps, sparsity_sweep
from pointasnl_tf.tasks.scene_segmenter import SceneSegmenter
from pointasnl_tf.tasks.shape_classifier import ShapeClassifier
from pointasnl_tf.tasks.task import Provenance, Task
from pointasnl_tf.tasks.variants import ensemble, with_settings

__all__ = [
    "ClassTable",
    "Explanation",
    "Labeling",
    "PartSegmenter",
    "Provenance",
    "SceneSegmenter",
    "ShapeClassifier",
    "Sweep",
    "Task",
    "TrainingPlan",
    "ensemble",
    "explain",
    "load",
    "load_pretrained",
    "noise_sweep",
    "plan_training",
    "plot_sweeps",
    "predict_files",
    "score_files",
    "sparsity_sweep",
    "with_settings",
    "write_part_gallery",
]
