"""Random changes that make a training crop look like one from another survey."""

import dataclasses
import math

import numpy as np
import tensorflow as tf

from pointasnl_tf.ops.pieces import side_by_side
from pointasnl_tf.pipelines.encoding import Encoding
from pointasnl_tf.pipelines.gain import UNMEASURED
from pointasnl_tf.pipelines.seeds import seed_for

# Shares of the crops, and their lowest and highest density beside that of the training data.
_DENSITIES = ((0.35, 0.4, 1.0), (0.15, 1.0, 3.0), (0.5, 1.0, 1.0))
_NUM_PARTS = 5
_MAX_SLOPE = 0.45
# Lengths are in cells.
_MAX_HILL, _HILL_RADIUS = 12.0, 40.0
_MISSED_HILL = {256: 1.0, 64: 1.0, 16: 0.1, 4: 0.0}  # The share of a hill that the ground of each side passes under.
_MAX_STRIP_OFFSET = 0.7
_MAX_NOISE = 0.3
MAX_ROUNDING = 2.5  # Of y, as float32 does to map coordinates.
_GAIN_SPREAD, _STRENGTH_NOISE = 0.03, 0.03
# Shares of the crops.
_SLOPE_SHARE, _STRIP_SHARE, _ROUNDING_SHARE = 0.35, 0.3, 0.08
_NO_STRENGTH_SHARE, _NO_OPTIONAL_SHARE = 0.1, 0.15


@dataclasses.dataclass(frozen=True)
class SurveyAugmentation:
    """Another density, a slope, flight strips that disagree, and another sensor, each in some of the crops.

    Heights above the ground are the same on any slope, so they need not be found again. Only a hill adds to some.
    """

    encoding: Encoding

    def sparse_parts(self, size: int, seed: int) -> list[np.ndarray]:
        """Deals a cloud's rows into sparse scenes. Unlike a thinned crop, each finds the ground from its own points."""
        parts = np.random.default_rng(seed).integers(_NUM_PARTS, size=size)
        return [np.flatnonzero(parts == part) for part in range(_NUM_PARTS)]

    def density(self, seed: int, number: tf.Tensor) -> tf.Tensor:
        """A factor on the number of points in an area."""
        chance, draw = tf.unstack(tf.random.stateless_uniform([2], seed_for(seed, number, "density")))
        shares, lows, highs = zip(*_DENSITIES, strict=True)
        row = tf.math.count_nonzero(chance >= tf.cumsum(shares[:-1]))
        return tf.gather(lows, row) ** (1 - draw) * tf.gather(highs, row) ** draw

    def changed(
        self, positions: tf.Tensor, features: tf.Tensor, num_distinct: tf.Tensor, seed: int, number: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Rows from `num_distinct` on repeat earlier ones, and are moved to become points of their own."""

        def draw(purpose: str, *shape: int | tf.Tensor) -> tf.Tensor:
            return tf.random.stateless_uniform(tf.cast(shape, tf.int32), seed_for(seed, number, purpose))

        def sometimes(purpose: str, share: float, values: tf.Tensor | float, otherwise: tf.Tensor | float) -> tf.Tensor:
            return tf.where(draw(f"has {purpose}") < share, values, otherwise)

        cell, count = self.encoding.cell, tf.shape(positions)[0]
        x, y, z = tf.unstack(tf.transpose(positions), 3)
        noise_x, noise_y, noise_z, strip, strength = tf.unstack((2 * draw("noise", 5, count) - 1) * math.sqrt(3))
        spread = tf.where(tf.range(count) < num_distinct, 0.0, _MAX_NOISE * cell * draw("spread"))
        strip_offset = sometimes("strips", _STRIP_SHARE, _MAX_STRIP_OFFSET * cell * draw("strips"), 0.0)
        lift = spread * noise_z + tf.where(strip > 0, strip_offset, 0.0)
        x, y = x + spread * noise_x, y + spread * noise_y
        slope, hill = (
            sometimes("slope", _SLOPE_SHARE, cell * part, 0.0)
            for part in _hillside(x / cell, y / cell, draw("slope", 5))
        )
        z += lift + slope + hill
        step = (1 + draw("rounding")) / 2 * MAX_ROUNDING * cell
        y = sometimes("rounding", _ROUNDING_SHARE, tf.round(y / step) * step, y)

        columns = tf.unstack(tf.transpose(features), features.shape[1])
        for column, side in zip(self.encoding.terrain_columns, self.encoding.terrain_sides, strict=True):
            columns[column] += lift + _MISSED_HILL[side] * hill
        for column, feature in enumerate(self.encoding.features):
            if feature.relative:
                columns[column] += _GAIN_SPREAD * (2 * draw("gain") - 1) + _STRENGTH_NOISE * strength
                columns[column] = sometimes("no strength", _NO_STRENGTH_SHARE, UNMEASURED, columns[column])
            elif feature.optional:
                columns[column] = sometimes("no optional fields", _NO_OPTIONAL_SHARE, 0.0, columns[column])
        return side_by_side([x, y, z]), side_by_side(columns)


def _hillside(x: tf.Tensor, y: tf.Tensor, draws: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The heights of a slope, and of a hill or a hollow on it, in cells."""
    slope, angle, bend_x, bend_y, base = tf.unstack(draws)
    x, y = x - tf.reduce_mean(x), y - tf.reduce_mean(y)
    along = x * tf.cos(2 * math.pi * angle) + y * tf.sin(2 * math.pi * angle)
    bends = (2 * bend_x - 1) * tf.cos(x / _HILL_RADIUS) + (2 * bend_y - 1) * tf.cos(y / _HILL_RADIUS)
    return _MAX_SLOPE * slope * along, _MAX_HILL * (bends - tf.reduce_min(bends) + 1.25 * base - 0.25)
