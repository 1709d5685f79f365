"""Recipes: the optimiser, schedule and loss settings of a training run."""

import dataclasses
import math
from typing import Any, Self

import keras

from pointasnl_tf.training.optimizers import Adam
from pointasnl_tf.training.schedules import CosineDecay, Schedule, StepDecay

# What each recipe changes in the defaults below.
RECIPES: dict[str, dict[str, Any]] = {
    "release": {},
    "modern": {"learning_rate": 2e-3, "weight_decay": 1e-4, "clip_norm": 10.0, "label_smoothing": 0.2},
    "quick": {"learning_rate": 5e-3, "weight_decay": 0.05, "clip_norm": 10.0},
}
OPTIMIZERS = ("adam", "momentum")


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How to train. Make one with `Recipe.named`.

    `release` is the original release's: Adam on a staircase, which also raises the normalisation momentum.
    `modern` follows PointNeXt (Qian et al., 2022): AdamW on a cosine, gradient clipping and label smoothing.
    `quick` is `modern` for runs of minutes: a higher rate, more weight decay, and no smoothing.
    A task also picks its augmentation by `name`.
    """

    name: str = "release"
    batch_size: int = 16
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    momentum: float = 0.9  # Of the "momentum" optimiser.
    decay_step: int = 200_000  # Samples between two stairs of the release's schedule.
    decay_rate: float = 0.7
    weight_decay: float = 0.0
    clip_norm: float = 0.0  # Of all gradients together; 0 for no clipping.
    label_smoothing: float = 0.0

    def __post_init__(self) -> None:
        for field, choices in (("name", tuple(RECIPES)), ("optimizer", OPTIMIZERS)):
            if getattr(self, field) not in choices:
                raise ValueError(f"A recipe's {field} is one of {', '.join(choices)}, not {getattr(self, field)!r}.")
        for field in ("batch_size", "learning_rate", "decay_step", "decay_rate"):
            if not 0 < getattr(self, field) < math.inf:
                raise ValueError(f"{field} must be a positive number, not {getattr(self, field)}.")

    @classmethod
    def named(cls, name: str, **changes: Any) -> Self:
        return cls(name=name, **(RECIPES.get(name, {}) | changes))

    @property
    def is_release(self) -> bool:
        """The other recipes share their schedule and augmentation."""
        return self.name == "release"

    def make_schedule(self) -> Schedule:
        if not self.is_release:
            return CosineDecay(self.learning_rate, steps=1e12)  # Flat until a run says how long it is.
        return StepDecay(self.learning_rate, self.decay_step / self.batch_size, self.decay_rate)

    def make_optimizer(self) -> keras.optimizers.Optimizer:
        shared = {"weight_decay": self.weight_decay or None, "global_clipnorm": self.clip_norm or None}
        if self.optimizer == "momentum":
            return keras.optimizers.SGD(self.make_schedule(), momentum=self.momentum, **shared)
        return Adam(self.make_schedule(), epsilon=1e-8, **shared)
