"""Measures of the covariance of each point's neighbours. `layers.LocalShape` states them."""

from collections.abc import Sequence

import tensorflow as tf

from pointasnl_tf.ops import library
from pointasnl_tf.ops.form import is_compiled
from pointasnl_tf.ops.pieces import side_by_side
from pointasnl_tf.ops.position_code import MOST_NEIGHBORS, neighbor_offsets

NUM_MEASURES = 7
_TYPICAL_RADIUS = 0.06  # Among cells of 0.04.
_FLOOR = 1e-4  # Added to each eigenvalue, so that rounding decides nothing on a line or a plane.


def local_shape(points: tf.Tensor, neighbors: tf.Tensor, sizes: Sequence[int]) -> tf.Tensor:
    """(points, 7 * len(sizes)), from (points, 3) positions and their (points, k) neighbours, nearest first."""
    points = tf.stop_gradient(points)
    if is_compiled(points) and neighbors.shape[1] <= MOST_NEIGHBORS:
        measures = library.run("local_shape", points, neighbors, list(sizes))
        return library.shaped(measures, points.shape[0], NUM_MEASURES * len(sizes))
    offsets = neighbor_offsets(points, neighbors)
    return side_by_side([measure for size in sizes for measure in _measure([axis[:size] for axis in offsets])])


def _measure(offsets: list[tf.Tensor]) -> list[tf.Tensor]:
    """The seven measures, from the (k, points) offsets along each axis."""
    mean = [tf.reduce_mean(axis, 0) for axis in offsets]
    pairs = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
    covariance = [tf.reduce_mean(offsets[i] * offsets[j], 0) - mean[i] * mean[j] for i, j in pairs]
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


tf.no_gradient("PointasnlLocalShape")
