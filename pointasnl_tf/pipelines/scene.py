"""A scene in the form that crops are taken from: local, perhaps subsampled, and sorted into tiles."""

from typing import NamedTuple

import tensorflow as tf

from pointasnl_tf.ops import grid_subsample
from pointasnl_tf.pipelines.tile_index import TileIndex, tile_order

# Local coordinates are rounded to this share of a cell, which removes the last digits of map coordinates.
_STEPS_PER_CELL = 1024
_MAX_CELLS = 2.0**30


class Scene(NamedTuple):
    """Row r of the scene is row `index.first_point + r` of `index.points`, `features` and `labels`."""

    index: TileIndex
    features: tf.Tensor
    labels: tf.Tensor | None

    def take(self, values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, self.index.first_point + tf.cast(rows, tf.int64))


def make_scene(
    xyz: tf.Tensor, features: tf.Tensor, labels: tf.Tensor | None, cell_size: float, subsample: bool, recenter: bool
) -> tuple[Scene, tf.Tensor]:
    """Returns the scene, and for each input point the row that stands for it, or -1 if it is not finite.

    Args:
        xyz, features, labels: (N, 3) float64, (N, C) float32, and (N,) int32 class indices or None.
        cell_size: The grid that orders the points and, with `subsample`, merges them.
        recenter: Whether coordinates count from the median point, so that moving the scene changes nothing.
    """
    num_inputs = tf.shape(xyz, tf.int64)[0]
    finite = tf.where(tf.reduce_all(tf.math.is_finite(xyz), axis=1))[:, 0]
    xyz, features = tf.gather(xyz, finite), tf.gather(features, finite)
    labels = None if labels is None else tf.gather(labels, finite)
    if recenter:
        xyz -= _median(xyz)
    steps = tf.round(xyz * (_STEPS_PER_CELL / cell_size))
    # The origin lies amid a cell, since the median is often on a floor, which a border would cut into two layers.
    points = tf.clip_by_value(steps / _STEPS_PER_CELL + 0.5, -_MAX_CELLS, _MAX_CELLS)
    if subsample:
        points, features, labels, cells = grid_subsample(points, 1.0, features, labels)
    order = tile_order(points)
    rows = tf.math.invert_permutation(order)
    if subsample:
        rows = tf.gather(rows, cells)
    index = TileIndex.of((tf.gather(points, order) - 0.5) * cell_size)
    scene = Scene(index, tf.gather(features, order), None if labels is None else tf.gather(labels, order))
    return scene, tf.scatter_nd(finite[:, None], rows + 1, [num_inputs]) - 1


def _median(xyz: tf.Tensor) -> tf.Tensor:
    padded = tf.pad(xyz, [[0, tf.maximum(1 - tf.shape(xyz)[0], 0)], [0, 0]])
    return tf.raw_ops.NthElement(input=tf.transpose(padded), n=tf.shape(xyz)[0] // 2)
