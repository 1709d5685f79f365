"""Heights above the ground, on any slope.

The ground is found from coarse to fine, in the manner of hierarchical robust interpolation (Pfeifer et al. 2001). Each
column takes a plane through the lowest points of the 3 x 3 around it, which corrects the ground found so far. A point
that lies high above that ground hardly counts, so the ground passes under roofs and trees. Nor does one
that lies alone under its neighbours and under that ground, so that thick noise does not pull it down.
"""

from typing import NamedTuple, Self

import tensorflow as tf

from pointasnl_tf.ops.cells import pick
from pointasnl_tf.pipelines.columns import STEPS, Columns, grid_places

SEED_SIDE = 4  # Only the lowest point of such a column has a say in the ground.
SIDES = (64, 32, 16, 8, SEED_SIDE)  # Of the columns, in cells.
REPORTED_SIDES = (64, 16, 4)
WIDE_SIDE = 256
_WIDE_TOLERANCE = 0.03
_LEVEL = 2.0  # Neighbours whose heights differ by fewer cells lie level.
_LEVEL_NEIGHBORS = 3
_PIT_WEIGHT, _PIT_PENALTY = 1e-3, 1e4

# Lengths below are in sides of a column.
_FIRST_TOLERANCE, _TOLERANCE = 0.08, 0.3  # A point so far above the ground counts half.
_FIRST_ROUNDS = 2
_FIRST_RIDGE, _RIDGE = 0.1, 0.3  # They level a plane whose points lie in a row.
_TRUST = 0.1  # The weight of the ground found so far, beside that of a point on it.
_SPREAD = 0.8  # How fast a point's weight falls with its distance.


class _Planes(NamedTuple):
    """One plane for each of some places, by its height there and its slopes."""

    height: tf.Tensor
    slope_x: tf.Tensor
    slope_y: tf.Tensor

    def at(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        """The heights at these offsets from the places."""
        return self.height + self.slope_x * x + self.slope_y * y

    def take(self, rows: tf.Tensor) -> Self:
        return type(self)(*(pick(values, rows) for values in self))


class _Anchors(NamedTuple):
    """The lowest points of the 3 x 3 columns around each, as (9, columns) offsets from its centre, in sides."""

    x: tf.Tensor
    y: tf.Tensor
    z: tf.Tensor
    weight: tf.Tensor  # 0 for an empty column.


class _Seeds(NamedTuple):
    """The lowest point of each of the finest columns, within the columns of some side."""

    columns: Columns
    side: int
    x: tf.Tensor  # From the centre of its column, in sides.
    y: tf.Tensor
    z: tf.Tensor  # In cells.
    is_pit: tf.Tensor

    def anchors(self, heights: tf.Tensor, order: tf.Tensor, is_doubtful: tf.Tensor) -> _Anchors:
        """The seed of each column that comes first in `order`. A doubtful one comes last, and hardly counts."""
        rows = self.columns.lowest(tf.where(is_doubtful, order + _PIT_PENALTY, order))
        values = (self.x, self.y, heights / self.side, tf.where(is_doubtful, _PIT_WEIGHT, 1.0))
        x, y, z, weight = (self.columns.nearby(pick(each, rows)) for each in values)
        steps_x, steps_y = tf.split(tf.constant(STEPS, tf.float32), 2, axis=1)
        return _Anchors(x + steps_x, y + steps_y, z, weight)

    def on(self, planes: _Planes) -> _Planes:
        """The planes of the columns, at each seed."""
        planes = planes.take(self.columns.own)
        return planes._replace(height=self.side * planes.at(self.x, self.y))


def heights_above_ground(points: tf.Tensor, wide: bool = False) -> list[tf.Tensor]:
    """Each of (N, 3) points' height above the ground as columns of the `REPORTED_SIDES` show it, all in cells.

    With `wide`, a last one is above a ground of the `WIDE_SIDE`, on which the others do not depend.
    """
    x, y, z = tf.unstack(points, num=3, axis=1)
    finest = Columns.of(grid_places(points, SEED_SIDE))
    seeds = tf.gather(points, finest.lowest(z))  # No other point can be the lowest of a column.
    seed_x, seed_y, seed_z = tf.unstack(seeds, num=3, axis=1)
    is_pit = _is_pit(finest, seed_z)

    def in_columns(side: int) -> _Seeds:
        across, along = (values - tf.floor(values) - 0.5 for values in (seed_x / side, seed_y / side))
        return _Seeds(Columns.of(grid_places(seeds, side)), side, across, along, seed_z, is_pit)

    grounds = []
    for side in SIDES:
        if side == SIDES[0]:
            ground = _first_ground(in_columns(side), _FIRST_TOLERANCE)
        else:
            ground = _corrected(ground, in_columns(side))
        if side in REPORTED_SIDES:
            grounds.append(ground.height)
    offsets = (x - pick(seed_x, finest.own), y - pick(seed_y, finest.own))
    heights = z - ground.take(finest.own).at(*offsets)
    if wide:
        grounds.append(_first_ground(in_columns(WIDE_SIDE), _WIDE_TOLERANCE).height)
    return [heights if each is ground.height else heights + pick(ground.height - each, finest.own) for each in grounds]


def _is_pit(columns: Columns, z: tf.Tensor) -> tf.Tensor:
    """Which columns' lowest points lie under their neighbours', as both noise and a lone echo under trees do."""
    rises, is_present = columns.nearby(z) - z, columns.nearby(tf.ones_like(z))
    num_level, num_higher = (
        tf.reduce_sum(tf.where(mask, is_present, 0.0), axis=0) for mask in (tf.abs(rises) < _LEVEL, rises >= _LEVEL)
    )
    return (num_level - 1 < _LEVEL_NEIGHBORS) & (num_higher >= num_level)


def _first_ground(seeds: _Seeds, tolerance: float) -> _Planes:
    """On a slope the lowest point of a column may be a roof, so they are picked again once the slope is known."""
    above = seeds.z
    for _ in range(2):
        anchors = seeds.anchors(seeds.z, above, seeds.is_pit)
        planes = _fit(anchors, anchors.weight, 0.0, _FIRST_RIDGE)
        for _ in range(_FIRST_ROUNDS):
            weights = anchors.weight * _weights(anchors.z - planes.at(anchors.x, anchors.y), tolerance)
            planes = _fit(anchors, weights, 0.0, _FIRST_RIDGE)
        ground = seeds.on(planes)
        above = seeds.z - ground.height
    return ground


def _corrected(ground: _Planes, seeds: _Seeds) -> _Planes:
    above = seeds.z - ground.height
    anchors = seeds.anchors(above, above, seeds.is_pit & (above < -_LEVEL))
    nearness = tf.exp((tf.square(anchors.x) + tf.square(anchors.y)) * (-0.5 / _SPREAD**2))
    planes = _fit(anchors, anchors.weight * nearness * _weights(anchors.z, _TOLERANCE), _TRUST, _RIDGE)
    return _Planes(*map(tf.add, ground, seeds.on(planes), strict=False))


def _weights(heights: tf.Tensor, tolerance: float) -> tf.Tensor:
    return 1 / (1 + tf.square(tf.square(tf.clip_by_value(heights / tolerance, 0, 1e4))))


def _fit(anchors: _Anchors, weights: tf.Tensor, trust: float, ridge: float) -> _Planes:
    """Weighted least squares, drawn towards height 0 by `trust` and towards level by `ridge`."""
    total = tf.reduce_sum(weights, axis=0) + trust
    means = [tf.reduce_sum(weights * values, axis=0) / total for values in anchors[:3]]
    x, y, z = (values - mean for values, mean in zip(anchors[:3], means, strict=True))
    weighted_x, weighted_y = weights * x, weights * y
    xx, xy, xz = (tf.reduce_sum(weighted_x * values, axis=0) for values in (x, y, z))
    yy, yz = (tf.reduce_sum(weighted_y * values, axis=0) for values in (y, z))
    xx, yy = xx + ridge, yy + ridge
    determinant = xx * yy - xy * xy
    slope_x, slope_y = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
    return _Planes(means[2] - slope_x * means[0] - slope_y * means[1], slope_x, slope_y)
