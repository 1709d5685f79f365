"""Finds the few points that lie under the ground, as reflections do. Local heights would count from them."""

from typing import NamedTuple

import tensorflow as tf

from pointasnl_tf.pipelines.columns import Columns, grid_places

_SPLIT = 4  # A column is cut into 4 x 4 parts, so that 3 x 3 columns have 144.
_GROUND_RANK, _SPREAD_RANK = 5, 24  # Among the lowest points of those parts.
_MIN_DEPTH = 2.5  # In cells.
_MIN_DEPTH_IN_SPREADS = 2.0
# The side of a part in cells, and the most noise in 3 x 3 columns. More points than that are a pit or a stairwell.
_SCALES = ((3, 12), (12, 32))


class _Findings(NamedTuple):
    is_alone_below: tf.Tensor
    is_on_ground: tf.Tensor


def is_low_noise(points: tf.Tensor, cell_size: float) -> tf.Tensor:
    """A mask of the (N, 3) points that lie well below a surface, and almost alone.

    The ground is the sixth lowest of the 144 parts around a point. Under trees and on slopes the parts' heights
    spread, and a point must lie deeper in proportion, so that scarce returns from the ground are not taken for noise.
    """
    min_depth = _MIN_DEPTH * cell_size
    narrow, wide = (_look_below(points, side * cell_size, min_depth, most) for side, most in _SCALES)
    # Seen from close by, a closed canopy is a surface too. From afar, the few returns under it are one.
    return (narrow.is_alone_below & ~wide.is_on_ground) | wide.is_alone_below


def _look_below(points: tf.Tensor, side: float, min_depth: float, max_count: int) -> _Findings:
    x, y = grid_places(points, side)
    columns, z = Columns.of(x // _SPLIT, y // _SPLIT), points[:, 2]
    parts = columns.own * _SPLIT**2 + tf.cast(x % _SPLIT * _SPLIT + y % _SPLIT, tf.int32)
    lowest = tf.math.unsorted_segment_min(z, parts, (columns.size + 1) * _SPLIT**2)  # Huge where a part is empty.
    nearby = tf.reshape(tf.gather(tf.reshape(lowest, [-1, _SPLIT**2]), columns.around), [-1, 9 * _SPLIT**2])
    ground, above = (tf.raw_ops.NthElement(input=nearby, n=rank) for rank in (_GROUND_RANK, _SPREAD_RANK))
    limits = ground - tf.maximum(min_depth, _MIN_DEPTH_IN_SPREADS * (above - ground))
    is_below = z < tf.gather(tf.where(above < z.dtype.max, limits, z.dtype.min), columns.own)
    counts = tf.math.unsorted_segment_sum(tf.cast(is_below, tf.int32), columns.own, columns.size + 1)
    is_scarce = tf.reduce_sum(tf.gather(counts, columns.around), axis=1) <= max_count
    # A few strays at one depth are no ground: it reaches into many parts, or into a third of those at a cloud's edge.
    num_level = _count(abs(nearby - ground[:, None]) < min_depth)
    is_surface = (num_level > _SPREAD_RANK) | (3 * num_level > _count(nearby < z.dtype.max))
    return _Findings(
        is_alone_below=is_below & tf.gather(is_scarce, columns.own),
        is_on_ground=tf.gather(is_surface, columns.own) & (abs(z - tf.gather(ground, columns.own)) < min_depth),
    )


def _count(masks: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(masks, tf.int32), axis=1)
