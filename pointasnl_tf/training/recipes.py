"""Recipes: the optimiser, schedule and loss settings of a training run."""

import dataclasses
import math
from typing import Any, Self

import keras

from pointasnl_tf.choices import AUGMENTATIONS, OPTIMIZERS
from pointasnl_tf.errors import InputError
from pointasnl_tf.training.muon import Muon
from pointasnl_tf.training.optimizers import SGD, Adam
from pointasnl_tf.training.schedules import CosineDecay, Schedule, StepDecay

_MODERN = {
    "schedule": "cosine",
    "learning_rate": 2e-3,
    "weight_decay": 1e-4,
    "clip_norm": 10.0,
    "label_smoothing": 0.2,
    "augmentation": "modern",
    "classifier_dropout": 0.2,
    "classifier_l2": 0.0,
    "scene_view": "height",
}
# What each recipe changes in the defaults below.
RECIPES: dict[str, dict[str, Any]] = {
    "release": {},
    "modern": _MODERN,
    "quick": _MODERN
    | {"optimizer": "muon", "learning_rate": 0.01, "weight_decay": 0.05, "label_smoothing": 0.0}
    | {"augmentation": "survey", "scene_view": "terrain", "best_after": 2 / 3},
}
RECIPES["adapt"] = RECIPES["quick"] | {"learning_rate": 2e-4, "fixed_statistics": True}
_CHOICES = {
    "name": tuple(RECIPES),
    "optimizer": OPTIMIZERS,
    "schedule": ("staircase", "cosine"),
    "augmentation": AUGMENTATIONS,
    "scene_view": ("original", "height", "local_heights", "terrain"),
}


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How to train. Make one with `Recipe.named`.

    - `release` is the original code's: Adam on a staircase, which also raises the normalisation momentum.
    - `modern` follows PointNeXt (Qian et al., 2022): AdamW on a cosine, gradient clipping and label smoothing.
    - `quick` is `modern` for runs of minutes: `Muon` at a higher rate, more weight decay, and no smoothing. Its
      "survey" augmentation also makes scenes look like those of other surveys.
    - `adapt` is `quick` for a model that is good already: a low rate, and fixed normalisation statistics.

    Attributes:
        name: The recipe that this one was made from.
        batch_size: Samples in a step, over all devices.
        optimizer: "adam", "muon" or "momentum".
        learning_rate: The schedule's first rate.
        momentum: That of the "momentum" optimiser.
        decay_step: Samples between two stairs of the staircase.
        decay_rate: What each stair multiplies the rate by.
        weight_decay: Decoupled weight decay, as in AdamW.
        clip_norm: The largest norm of all gradients together, or 0 for no clipping.
        label_smoothing: As for `CrossEntropy`.
        schedule: "staircase" or "cosine".
        best_after: A share of the run. An earlier epoch is the best only until a later one is validated.
        fixed_statistics: Whether training normalises by the moving statistics, and not by each batch's.
        augmentation: "original", "modern" or "survey".
        pasted_objects: How many objects of rare classes are pasted into each crop of a scene.
        drop_points: Whether a shape classifier's samples lose up to 87.5% of their points. None leaves it to the
            augmentation, and only "original" drops them.
        mirror: Whether half of its samples are mirrored in x.
        classifier_dropout: The dropout rate of a new shape classifier.
        classifier_l2: Its `l2`.
        scene_view: How a benchmark's scenes are cropped, and which heights the network is given.

    Example:
        ```python
        recipe = pa.training.Recipe.named("modern", batch_size=32, learning_rate=0.001)
        ```
    """

    name: str = "release"
    batch_size: int = 16
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    momentum: float = 0.9
    decay_step: int = 200_000
    decay_rate: float = 0.7
    weight_decay: float = 0.0
    clip_norm: float = 0.0
    label_smoothing: float = 0.0
    schedule: str = "staircase"
    best_after: float = 0.0
    fixed_statistics: bool = False
    augmentation: str = "original"
    pasted_objects: int = 0

    classifier_dropout: float = 0.6
    classifier_l2: float = 1e-4
    scene_view: str = "original"
    drop_points: bool | None = None
    mirror: bool = False

    def __post_init__(self) -> None:
        for field, choices in _CHOICES.items():
            if getattr(self, field) not in choices:
                raise InputError(f"A recipe's {field} is one of {', '.join(choices)}, not {getattr(self, field)!r}.")
        for field in ("batch_size", "learning_rate", "decay_step", "decay_rate"):
            if not 0 < getattr(self, field) < math.inf:
                raise InputError(f"{field} must be a positive number, not {getattr(self, field)}.")
        if not 0 <= self.label_smoothing < 1:
            raise InputError(f"`label_smoothing` must lie in [0, 1), not {self.label_smoothing}.")

    @classmethod
    def named(cls, name: str, **changes: Any) -> Self:
        return cls(name=name, **(RECIPES.get(name, {}) | changes))

    @classmethod
    def of(cls, recipe: Recipe | str) -> Recipe:
        return cls.named(recipe) if isinstance(recipe, str) else recipe

    def make_schedule(self) -> Schedule:
        if self.schedule == "cosine":
            return CosineDecay(self.learning_rate, steps=1e12)  # Flat until a run says how long it is.
        return StepDecay(self.learning_rate, self.decay_step / self.batch_size, self.decay_rate)

    def make_optimizer(self) -> keras.optimizers.Optimizer:
        shared = {"weight_decay": self.weight_decay or None, "global_clipnorm": self.clip_norm or None}
        if self.optimizer == "momentum":
            return SGD(self.make_schedule(), momentum=self.momentum, **shared)
        cls = Muon if self.optimizer == "muon" else Adam
        return cls(self.make_schedule(), epsilon=1e-8, **shared)
