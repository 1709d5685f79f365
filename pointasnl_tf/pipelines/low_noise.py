"""Finds the few points that lie under the ground, as reflections do. Local heights would count from them."""

from typing import NamedTuple, Self

import tensorflow as tf

from pointasnl_tf.ops.cells import cell_argmin, pick
from pointasnl_tf.pipelines.columns import Columns, grid_places

_SPLIT_BITS = 2
_SPLIT = 2**_SPLIT_BITS  # A column is cut into 4 x 4 parts, so that 3 x 3 columns have 144.
_GROUND_RANK, _SPREAD_RANK = 5, 24  # Among the lowest points of those parts.
_MIN_DEPTH = 2.5  # In cells.
_MIN_DEPTH_IN_SPREADS = 2.0
_SIDES = (3, 12)  # Of a part, in cells, from close by and from afar.
_MOST = (12, 32)  # Noise points in 3 x 3 columns. More than that are a pit or a stairwell.


class _Ground(NamedTuple):
    columns: Columns
    nearby: tf.Tensor  # (columns, 144): the lowest height in each part around, and the largest float in an empty one.
    height: tf.Tensor  # (columns,)
    is_below: tf.Tensor  # (N,)

    @classmethod
    def of(cls, points: tf.Tensor, side: float, min_depth: float) -> Self:
        places, z = grid_places(points, side), points[:, 2]
        columns = Columns.of(tf.bitwise.right_shift(places, _SPLIT_BITS))
        within = tf.bitwise.bitwise_and(places, _SPLIT - 1)
        parts = (columns.own * _SPLIT + within[:, 0]) * _SPLIT + within[:, 1]
        lowest = pick(tf.concat([z, [z.dtype.max]], 0), cell_argmin(z, parts, (columns.size + 1) * _SPLIT**2))
        nearby = tf.reshape(tf.gather(tf.reshape(lowest, [-1, _SPLIT**2]), columns.around), [-1, 9 * _SPLIT**2])
        height, above = (tf.raw_ops.NthElement(input=nearby, n=rank) for rank in (_GROUND_RANK, _SPREAD_RANK))
        limits = height - tf.maximum(min_depth, _MIN_DEPTH_IN_SPREADS * (above - height))
        return cls(columns, nearby, height, z < pick(tf.where(above < z.dtype.max, limits, z.dtype.min), columns.own))

    def is_alone_below(self, most: int) -> tf.Tensor:
        owners = tf.gather(self.columns.own, tf.where(self.is_below)[:, 0])
        counts = tf.math.unsorted_segment_sum(tf.ones_like(owners), owners, self.columns.size)
        return self.is_below & (pick(tf.reduce_sum(self.columns.nearby(counts), axis=0), self.columns.own) <= most)

    def is_on_it(self, z: tf.Tensor, tolerance: float) -> tf.Tensor:
        # A few strays at one depth are no ground: it reaches into many parts, or a third of those at a cloud's edge.
        num_level = _count(abs(self.nearby - self.height[:, None]) < tolerance)
        is_surface = (num_level > _SPREAD_RANK) | (3 * num_level > _count(self.nearby < z.dtype.max))
        return abs(z - pick(tf.where(is_surface, self.height, z.dtype.max), self.columns.own)) < tolerance


def is_low_noise(points: tf.Tensor, cell_size: float) -> tf.Tensor:
    """A mask of the (N, 3) points that lie well below a surface, and almost alone.

    The ground is the sixth lowest of the 144 parts around a point. Under trees and on slopes the parts' heights
    spread, and a point must lie deeper in proportion, so that scarce returns from the ground are not taken for noise.
    """
    min_depth, z = _MIN_DEPTH * cell_size, points[:, 2]
    narrow, wide = (_Ground.of(points, side * cell_size, min_depth) for side in _SIDES)

    def judge() -> tf.Tensor:
        # Seen from close by, a closed canopy is a surface too. From afar, the few returns under it are one.
        return (narrow.is_alone_below(_MOST[0]) & ~wide.is_on_it(z, min_depth)) | wide.is_alone_below(_MOST[1])

    return tf.cond(tf.reduce_any(narrow.is_below | wide.is_below), judge, lambda: narrow.is_below)


def _count(masks: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(masks, tf.int32), axis=1)
