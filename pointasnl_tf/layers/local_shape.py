"""The shape of each point's neighbourhood, as features."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Layer, Shape, serializable
from pointasnl_tf.ops.checks import require, size_of
from pointasnl_tf.ops.local_shape import NUM_MEASURES, local_shape


@serializable
class LocalShape(Layer):
    """Says whether a point lies on a line, a surface or in a volume, and how that is tilted. It has no weights.

    A network can learn these measures from offsets, but takes many steps to. With m the mean of a point's offsets to
    its nearest neighbours, r² the trace of their covariance, C that covariance / r² + 0.0001 I, and A its adjugate:

        size       log(r / 0.06)
        thickness  log(det C / trace A) / 2 + 2    about the smallest eigenvalue
        breadth    6 sqrt(trace A) - 2.5           lowest on a line
        levelness  2 A_zz / trace A - 1            on a surface, from the normal's z squared
        height     3 sqrt(C_zz) - 1
        above      3 m_z / r
        edge       3 |m_xy| / r - 1

    None changes with a turn about z. The constants bring them near 0 ± 1. No gradient passes through them.

    Args:
        sizes: The numbers of neighbours to measure with.

    Call arguments:
        points: (batch, points, 3)
        neighbors: (batch, points, at least the largest size), nearest first.

    Returns:
        (batch, points, 7 * len(sizes))
    """

    def __init__(self, sizes: Sequence[int] = (10, 32), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not sizes or min(sizes) < 1:
            raise InputError(f"sizes must hold positive numbers of neighbours, not {sizes}")
        self.sizes = tuple(sizes)
        self.channels = NUM_MEASURES * len(sizes)

    def compute_output_shape(self, points_shape: Shape, neighbors_shape: Shape) -> Shape:
        return (*points_shape[:2], self.channels)

    def call(self, points: tf.Tensor, neighbors: tf.Tensor) -> tf.Tensor:
        if (count := neighbors.shape[2]) is not None and count < max(self.sizes):
            raise InputError(f"neighbors must hold at least {max(self.sizes)} for each point, not {count}")
        batch, count = size_of(points, 0), size_of(points, 1)
        neighbors = tf.cast(neighbors[:, :, : max(self.sizes)], tf.int32)
        is_in_cloud = (tf.reduce_min(neighbors) >= 0) & (tf.reduce_max(neighbors) < count)
        neighbors = require(is_in_cloud, "neighbors must lie in [0, points)", neighbors)
        neighbors += count * tf.range(batch)[:, None, None]
        measures = local_shape(tf.reshape(points, [-1, 3]), tf.reshape(neighbors, [-1, max(self.sizes)]), self.sizes)
        return tf.reshape(measures, [batch, count, self.channels])
