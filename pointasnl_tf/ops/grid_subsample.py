"""One point for each occupied cell of a grid."""

import math
from typing import NamedTuple

import tensorflow as tf

_MAX_CELL = 2**31 - 1


class Subsample(NamedTuple):
    """The M occupied cells, in the order of their first points."""

    points: tf.Tensor  # (M, 3)
    features: tf.Tensor | None  # (M, C)
    labels: tf.Tensor | None  # (M,)
    cells: tf.Tensor  # (N,) int32: the cell of each input point.


def grid_subsample(
    points: tf.Tensor, cell_size: float, features: tf.Tensor | None = None, labels: tf.Tensor | None = None
) -> Subsample:
    """Gives each cell floor(points / cell_size) the mean position, mean features and majority label of its points.

    Negative labels have no vote, and a cell with no others gets -1. Ties go to the lowest label. Time and memory
    follow the number of points, however far apart they lie. It uses stock TensorFlow ops only.

    Args:
        points: (N, 3) float32 or float64, finite, and within 2**31 cells of the origin.
        cell_size: The side of a cell.
        features: (N, C) floats.
        labels: (N,) integers below 2**31.
    """
    if not 0 < cell_size < math.inf:
        raise ValueError(f"cell_size must be a positive number, not {cell_size}.")
    points = tf.convert_to_tensor(points)
    if not points.shape.is_compatible_with((None, 3)) or not points.dtype.is_floating:
        raise ValueError(f"points must be floats of shape (N, 3), not {points.dtype.name} of shape {points.shape}.")
    for name, values, shape in (("features", features, (None,)), ("labels", labels, ())):
        if values is not None and not tf.convert_to_tensor(values).shape.is_compatible_with((points.shape[0], *shape)):
            raise ValueError(f"{name} must have {1 + len(shape)} axes, and one row for each of the points.")

    cells, counts = _cells(points, cell_size)

    def mean(values: tf.Tensor) -> tf.Tensor:
        sums = tf.math.unsorted_segment_sum(tf.cast(values, tf.float64), cells, tf.size(counts))
        return tf.cast(sums / tf.cast(counts, tf.float64)[:, None], values.dtype)

    return Subsample(
        mean(points),
        None if features is None else mean(tf.convert_to_tensor(features)),
        None if labels is None else _majority(tf.convert_to_tensor(labels), cells, tf.size(counts)),
        cells,
    )


def _cells(points: tf.Tensor, cell_size: float) -> tuple[tf.Tensor, tf.Tensor]:
    """Each point's cell, and each cell's number of points."""
    coordinates = tf.floor(tf.cast(points, tf.float64) / cell_size)
    usable = tf.reduce_all(tf.abs(coordinates) <= _MAX_CELL)
    with tf.control_dependencies([tf.Assert(usable, ["points must be finite, and within 2**31 cells of the origin."])]):
        x, y, z = tf.unstack(tf.cast(coordinates, tf.int64), num=3, axis=1)
    # Three coordinates do not fit one key, but a column's number and a height do.
    columns = tf.unique(_pair(x, y), out_idx=tf.int64).idx
    _, cells, counts = tf.unique_with_counts(_pair(columns, z))
    return cells, counts


def _majority(labels: tf.Tensor, cells: tf.Tensor, num_cells: tf.Tensor) -> tf.Tensor:
    keys = _pair(tf.cast(cells, tf.int64), tf.cast(labels, tf.int64))
    keys, _, counts = tf.unique_with_counts(tf.boolean_mask(keys, labels >= 0))
    ranks = _pair(tf.cast(counts, tf.int64), _MAX_CELL - keys % 2**32)
    best = tf.math.unsorted_segment_max(ranks, keys // 2**32, num_cells)
    return tf.cast(tf.where(best < 0, tf.constant(-1, tf.int64), _MAX_CELL - best % 2**32), labels.dtype)


def _pair(high: tf.Tensor, low: tf.Tensor) -> tf.Tensor:
    return high * 2**32 + low
