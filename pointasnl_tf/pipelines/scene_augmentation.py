"""Random changes to a training crop."""

import dataclasses
from typing import Self

import tensorflow as tf

from pointasnl_tf.clouds import COLOR
from pointasnl_tf.pipelines.augmentation import random_turn
from pointasnl_tf.pipelines.cropping import Blocks, Cropping
from pointasnl_tf.pipelines.encoding import Encoding
from pointasnl_tf.pipelines.seeds import seed_for
from pointasnl_tf.pipelines.survey_augmentation import SurveyAugmentation


@dataclasses.dataclass(frozen=True)
class SceneAugmentation:
    """Always a full turn about z, and what the attributes add.

    Attributes:
        stretch: Scale each axis by 0.9 to 1.1, and mirror x half of the time.
        jitter: The standard deviation of noise on positions, in metres.
        jitter_varies: Whether each crop gets a random share of that, so that clean surfaces are seen too.
        color_columns: Features that are dropped in 20% of crops, and blended with their full contrast in 20%.
        with_replacement: Whether a crop may repeat points of a window that has enough.
        keeps_order: Whether a crop's points stay in the scene's order, in which neighbours lie close in memory.
        pasted_objects: How many objects of rare classes each crop gets.
        survey: Changes that make a crop look like one from another survey.
    """

    stretch: bool = False
    jitter: float = 0.0
    jitter_varies: bool = False
    color_columns: tuple[int, ...] = ()
    with_replacement: bool = False
    keeps_order: bool = False
    pasted_objects: int = 0
    survey: SurveyAugmentation | None = None

    @classmethod
    def of_kind(cls, kind: str, cropping: Cropping, encoding: Encoding) -> Self:
        """`kind` is a recipe's `augmentation`."""
        if kind != "original":
            colors = tuple(column for column, field in enumerate(encoding.names) if field in COLOR)
            survey = SurveyAugmentation(encoding) if kind == "survey" and encoding.terrain else None
            jitter = cropping.cell_size / 20
            return cls(stretch=True, jitter=jitter, jitter_varies=encoding.terrain, color_columns=colors, survey=survey)
        if isinstance(cropping, Blocks):
            return cls(with_replacement=True)
        return cls(stretch=True, jitter=min(0.001, cropping.cell_size / 40))

    def positions(self, positions: tf.Tensor, seed: int, number: tf.Tensor) -> tf.Tensor:
        matrix = random_turn(seed_for(seed, number, "turn"), axis=2)
        if self.stretch:
            draws = tf.random.stateless_uniform([4], seed_for(seed, number, "stretch"))
            matrix *= (0.9 + 0.2 * draws[:3]) * tf.where(draws[3] < 0.5, [-1.0, 1.0, 1.0], 1.0)
        positions @= matrix
        if self.jitter:
            noise = tf.random.stateless_normal(tf.shape(positions), seed_for(seed, number, "jitter"), 0, self.jitter)
            if self.jitter_varies:
                noise *= tf.random.stateless_uniform([], seed_for(seed, number, "share of jitter"))
            positions += noise
        return positions

    def features(self, features: tf.Tensor, seed: int, number: tf.Tensor) -> tf.Tensor:
        if not self.color_columns:
            return features
        drop, contrast, blend = tf.unstack(tf.random.stateless_uniform([3], seed_for(seed, number, "color")))
        is_color = tf.constant([column in self.color_columns for column in range(features.shape[1])])

        def with_contrast() -> tf.Tensor:
            low, high = tf.reduce_min(features, axis=0), tf.reduce_max(features, axis=0)
            full = tf.where(is_color & (high > low), tf.math.divide_no_nan(features - low, high - low), features)
            return features + blend * (full - features)

        changed = tf.cond(contrast < 0.2, with_contrast, lambda: features)
        return changed * tf.cast(~is_color | (drop >= 0.2), tf.float32)
