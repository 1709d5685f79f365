"""The shape of each point's neighbourhood, as features."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Layer, Shape, serializable

_MEASURES = 7
_TYPICAL_RADIUS = 0.06  # Among cells of 0.04.
_FLOOR = 1e-4  # Added to each eigenvalue, so that rounding decides nothing on a line or a plane.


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
        self.channels = _MEASURES * len(sizes)

    def compute_output_shape(self, points_shape: Shape, neighbors_shape: Shape) -> Shape:
        return (*points_shape[:2], self.channels)

    def call(self, points: tf.Tensor, neighbors: tf.Tensor) -> tf.Tensor:
        if (count := neighbors.shape[2]) is not None and count < max(self.sizes):
            raise InputError(f"neighbors must hold at least {max(self.sizes)} for each point, not {count}")
        axes = tf.split(tf.stop_gradient(points), 3, axis=2)
        offsets = [tf.squeeze(ops.group(axis, neighbors[:, :, : max(self.sizes)]), 3) - axis for axis in axes]
        measures = []
        for size in self.sizes:
            measures += _measure([axis[:, :, :size] for axis in offsets])
        return tf.stack(measures, axis=2)


def _measure(offsets: list[tf.Tensor]) -> list[tf.Tensor]:
    """The seven measures, from the (batch, points, k) offsets along each axis."""
    mean = [tf.reduce_mean(axis, 2) for axis in offsets]
    pairs = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
    covariance = [tf.reduce_mean(offsets[i] * offsets[j], 2) - mean[i] * mean[j] for i, j in pairs]
    trace = tf.nn.relu(sum(covariance[:3])) + 1e-8
    xx, yy, zz = (tf.nn.relu(value) / trace + _FLOOR for value in covariance[:3])
    xy, xz, yz = (value / trace for value in covariance[3:])
    minor_x, minor_y, minor_z = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    minors = tf.maximum(minor_x + minor_y + minor_z, _FLOOR**2)
    determinant = xx * minor_x - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    radius = tf.sqrt(trace)
    return [
        tf.math.log(radius / _TYPICAL_RADIUS),
        tf.math.log(tf.maximum(determinant / minors, _FLOOR)) / 2 + 2,
        6 * tf.sqrt(minors) - 2.5,
        2 * minor_z / minors - 1,
        3 * tf.sqrt(zz) - 1,
        3 * mean[2] / radius,
        3 * tf.sqrt(mean[0] ** 2 + mean[1] ** 2) / radius - 1,
    ]
