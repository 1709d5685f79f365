"""One point for each occupied cell of a grid."""

import math
from typing import NamedTuple

import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.ops.cells import cell_mean, pick
from pointasnl_tf.ops.z_order import z_order

_MAX_LABEL = 2**31 - 1


class Subsample(NamedTuple):
    """The M occupied cells, along a Z-order curve."""

    points: tf.Tensor  # (M, 3)
    features: tf.Tensor | None  # (M, C)
    labels: tf.Tensor | None  # (M,)
    cells: tf.Tensor  # (N,) int32: the cell of each input point.


def grid_subsample(
    points: tf.Tensor, cell_size: float, features: tf.Tensor | None = None, labels: tf.Tensor | None = None
) -> Subsample:
    """Gives each cell floor(points / cell_size) the mean position, mean features and majority label of its points.

    Negative labels have no vote, and a cell with no others gets -1. Ties go to the lowest label. Time and memory
    follow the number of points, however far apart they lie.

    Args:
        points: (N, 3) float32 or float64, finite, and within 2e9 cells of the origin.
        cell_size: The side of a cell.
        features: (N, C) floats.
        labels: (N,) integers below 2**31.

    Returns:
        The occupied cells' `points`, `features` and `labels`, and in `cells` the cell of each input point.
    """
    if not 0 < cell_size < math.inf:
        raise InputError(f"cell_size must be a positive number, not {cell_size}.")
    points = tf.convert_to_tensor(points)
    if not points.shape.is_compatible_with((None, 3)) or not points.dtype.is_floating:
        raise InputError(f"points must be floats of shape (N, 3), not {points.dtype.name} of shape {points.shape}.")
    for name, values, shape in (("features", features, (None,)), ("labels", labels, ())):
        if values is not None and not tf.convert_to_tensor(values).shape.is_compatible_with((points.shape[0], *shape)):
            raise InputError(f"{name} must have {1 + len(shape)} axes, and one row for each of the points.")

    order, is_first = z_order(points, cell_size)
    sorted_cells = tf.cumsum(tf.cast(is_first, tf.int32)) - 1
    cells, count = pick(sorted_cells, tf.math.invert_permutation(order)), tf.reduce_sum(sorted_cells[-1:] + 1)

    centers = cell_mean(points, cells, count)
    with tf.control_dependencies([centers]):
        features = None if features is None else cell_mean(tf.convert_to_tensor(features), cells, count)
    labels = None if labels is None else _majority(tf.convert_to_tensor(labels), cells, count)
    return Subsample(centers, features, labels, cells)


def _majority(labels: tf.Tensor, cells: tf.Tensor, num_cells: tf.Tensor) -> tf.Tensor:
    keys = _pair(tf.cast(cells, tf.int64), tf.cast(labels, tf.int64))
    keys, _, counts = tf.unique_with_counts(tf.boolean_mask(keys, labels >= 0))
    ranks = _pair(tf.cast(counts, tf.int64), _MAX_LABEL - keys % 2**32)
    best = tf.math.unsorted_segment_max(ranks, keys // 2**32, num_cells)
    return tf.cast(tf.where(best < 0, tf.constant(-1, tf.int64), _MAX_LABEL - best % 2**32), labels.dtype)


def _pair(high: tf.Tensor, low: tf.Tensor) -> tf.Tensor:
    return high * 2**32 + low
