"""Finds the points around a place, in time that follows their number and not the scene's size.

Points are sorted along a Z-order curve. Each run of 64 is a tile with a bounding box, each run of 64 tiles is a
larger tile, and so on. A search walks down from the largest tiles and drops those that lie too far away.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import tensorflow as tf

FAN_OUT = 64
TILE_SIZES = (FAN_OUT**3, FAN_OUT**2, FAN_OUT)

# Maps (K, 3) offsets to (K,) distances. It must not shrink when a coordinate grows in magnitude.
Metric = Callable[[tf.Tensor], tf.Tensor]


def nth_smallest(values: tf.Tensor, n: tf.Tensor | int, limit: tf.Tensor | float) -> tf.Tensor:
    """The n-th smallest of the values, counting from 0, or `limit` if that is smaller or there are too few."""
    padded = tf.concat([values, [limit]], axis=0)
    return tf.minimum(tf.raw_ops.NthElement(input=padded, n=tf.minimum(n, tf.size(values))), limit)


class TileIndex(NamedTuple):
    """The sorted points and tile boxes of one scene, which may be a part of larger tensors."""

    points: tf.Tensor  # (rows, 3) float32
    boxes: tf.Tensor  # (rows, 6): lowest and highest corner, the largest tiles first.
    size: tf.Tensor  # int32
    first_point: tf.Tensor  # int64
    first_box: tf.Tensor  # int64

    @classmethod
    def of(cls, points: tf.Tensor) -> Self:
        """Indexes points that are in Z-order."""
        low, high, levels = points, points, []
        for _ in TILE_SIZES:
            tiles = tf.range(tf.shape(low)[0]) // FAN_OUT
            low, high = tf.math.segment_min(low, tiles), tf.math.segment_max(high, tiles)
            levels.append(tf.concat([low, high], axis=1))
        zero = tf.constant(0, tf.int64)
        return cls(points, tf.concat(levels[::-1], axis=0), tf.shape(points)[0], zero, zero)

    def at(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.points, self.first_point + tf.cast(rows, tf.int64))

    def near(
        self, center: tf.Tensor, metric: Metric, limit: tf.Tensor | float, count: tf.Tensor | int | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Rows and their distances: all within `limit` (of those, at least the `count` nearest), and some more."""
        first_box, corners = self.first_box, tf.tile(center, [2])
        rows = tf.range(self._count(TILE_SIZES[0]))
        for tile_size in TILE_SIZES:
            boxes = tf.gather(self.boxes, first_box + tf.cast(rows, tf.int64)) - corners
            low, high = tf.split(boxes, 2, axis=1)
            bound = limit
            if (
                count is not None
            ):  # So many tiles hold `count` points, even if the scene's short last tile is among them.
                bound = nth_smallest(metric(tf.maximum(-low, high)), -(-count // tile_size), limit)
            close = metric(tf.nn.relu(tf.maximum(low, -high))) <= bound
            starts = FAN_OUT * tf.gather(rows, tf.where(close)[:, 0])
            ends = tf.minimum(starts + FAN_OUT, self._count(tile_size // FAN_OUT))
            rows = tf.raw_ops.RaggedRange(starts=starts, limits=ends, deltas=1).rt_dense_values
            first_box += tf.cast(self._count(tile_size), tf.int64)
        return rows, metric(self.at(rows) - center)

    def _count(self, tile_size: int) -> tf.Tensor:
        return (self.size + (tile_size - 1)) // tile_size
