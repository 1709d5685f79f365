"""A cloud at several resolutions: nested grids, and each point's neighbours on each."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from pointasnl_tf.ops.cells import NUM_NEIGHBORS, cell_mean, cell_neighbors, number_rows
from pointasnl_tf.ops.neighbors import knn

_TOP_REACH = 4.0  # How far a neighbour may lie on the coarsest level, in its cells.
_MAX_CELL = 2.0**30


class Level(NamedTuple):
    """The points of all clouds of a batch, in one list."""

    points: tf.Tensor  # (N, 3), in this level's cells.
    clouds: tf.Tensor  # (N,): the cloud that each belongs to.
    neighbors: tf.Tensor  # (N, 16), nearest first.
    parents: tf.Tensor | None  # (N,): each one's point of the next level.


def pyramid(points: tf.Tensor, strides: Sequence[int]) -> list[Level]:
    """The (batch, N, 3) points, which lie about 1 apart, and then their means in ever larger cells.

    The grids are fixed in space, and a search looks only nearby. So what a level holds at one place does not depend
    on how far the cloud goes on, and moving the cloud by a whole largest cell changes nothing.

    Args:
        strides: How many times wider each level's cells are than those before.
    """
    clouds = tf.reshape(tf.broadcast_to(tf.range(tf.shape(points)[0])[:, None], tf.shape(points)[:2]), [-1])
    points, finer = tf.reshape(tf.stop_gradient(points), [-1, 3]), []
    for stride in strides:
        scaled = points * (1 / stride)
        cells = tf.cast(tf.floor(tf.clip_by_value(scaled, -_MAX_CELL, _MAX_CELL)), tf.int32)
        parents, count = number_rows(tf.concat([cells, clouds[:, None]], axis=1))
        finer.append((points, clouds, parents))
        points, clouds = cell_mean(scaled, parents, count), tf.math.unsorted_segment_max(clouds, parents, count)
    levels = [Level(points, clouds, nearest_in_cloud(points, clouds, NUM_NEIGHBORS), None)]
    for points, clouds, parents in reversed(finer):
        levels.insert(0, Level(points, clouds, cell_neighbors(points, parents, levels[0].neighbors), parents))
    return levels


def nearest_in_cloud(points: tf.Tensor, clouds: tf.Tensor, k: int, reach: float = _TOP_REACH) -> tf.Tensor:
    """Each point's k nearest of its own cloud and within reach, exactly. A row is filled up with the point itself."""
    gap = tf.math.ceil(tf.reduce_max(points[:, 0]) - tf.reduce_min(points[:, 0]) + 2 * reach)
    side_by_side = (points + tf.cast(clouds, points.dtype)[:, None] * gap * tf.constant([1, 0, 0], points.dtype))[None]
    distances, neighbors = knn(side_by_side, side_by_side, k)
    return tf.where(distances[0] < reach**2, neighbors[0], tf.range(tf.shape(points)[0])[:, None])
