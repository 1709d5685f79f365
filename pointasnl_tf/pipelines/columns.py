"""The vertical columns of a grid, and the 3 x 3 around each."""

from typing import NamedTuple, Self

import tensorflow as tf

from pointasnl_tf.ops.cells import cell_argmin, number_rows, pick

STEPS = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)]  # To the columns around one.


class Columns(NamedTuple):
    """The columns that hold a point, numbered. The number `size` stands for an empty one."""

    own: tf.Tensor  # (N,): each point's column.
    around: tf.Tensor  # (size, 9)
    size: tf.Tensor

    @classmethod
    def of(cls, places: tf.Tensor) -> Self:
        """From each point's `grid_places`."""
        own, size = number_rows(places)
        places = tf.gather(places, cell_argmin(tf.zeros_like(own, tf.float32), own, size))
        # Numbering the columns first makes this a lookup table that any runtime has.
        around = tf.reshape(places[:, None] + STEPS, [-1, 2])
        numbers = tf.minimum(number_rows(tf.concat([places, around], axis=0))[0][size:], size)
        return cls(own, tf.reshape(numbers, [-1, len(STEPS)]), size)

    def lowest(self, heights: tf.Tensor) -> tf.Tensor:
        """The row of each column's lowest point, or of the first of them."""
        return cell_argmin(heights, self.own, self.size)

    def nearby(self, values: tf.Tensor) -> tf.Tensor:
        """(9, size) from a value for each column, with 0 for the empty ones."""
        return pick(tf.pad(values, [[0, 1]]), tf.transpose(self.around))


def grid_places(points: tf.Tensor, side: float) -> tf.Tensor:
    """The (N, 2) int32 x and y of each point's column."""
    return tf.cast(tf.floor(points[:, :2] / side), tf.int32)
