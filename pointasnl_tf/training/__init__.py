"""Losses, metrics, schedules, recipes, and the training run."""

from pointasnl_tf.training.distribution import Workers, default_strategy
from pointasnl_tf.training.losses import CrossEntropy, class_weights
from pointasnl_tf.training.metrics import ConfusionScore
from pointasnl_tf.training.muon import Muon
from pointasnl_tf.training.optimizers import Adam
from pointasnl_tf.training.part_scores import PartScores
from pointasnl_tf.training.progress import progress_bar
from pointasnl_tf.training.recipes import Recipe
from pointasnl_tf.training.reports import draw_confusion, write_report
from pointasnl_tf.training.run import train
from pointasnl_tf.training.schedules import CosineDecay, MomentumScheduler, Schedule, StepDecay
from pointasnl_tf.training.scores import Scores, confusion_matrix

__all__ = [
    "Adam",
    "ConfusionScore",
    "CosineDecay",
    "CrossEntropy",
    "MomentumScheduler",
    "Muon",
    "PartScores",
    "Recipe",
    "Schedule",
    "Scores",
    "StepDecay",
    "Workers",
    "class_weights",
    "confusion_matrix",
    "default_strategy",
    "draw_confusion",
    "progress_bar",
    "train",
    "write_report",
]
