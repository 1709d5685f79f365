"""The user's own files, from end to end: training on a folder, labelling files, and scoring them."""

from pointasnl_tf.tasks.files.plan import TrainingPlan
from pointasnl_tf.tasks.files.predicting import Outcome, predict_files
from pointasnl_tf.tasks.files.scene_plan import plan_scenes
from pointasnl_tf.tasks.files.scoring import score_files
from pointasnl_tf.tasks.files.shape_plan import plan_shapes
from pointasnl_tf.tasks.files.training import holds_shapes, plan_training

__all__ = [
    "Outcome",
    "TrainingPlan",
    "holds_shapes",
    "plan_scenes",
    "plan_shapes",
    "plan_training",
    "predict_files",
    "score_files",
]
