"""The vertical columns of a grid, and the 3 x 3 around each."""

from typing import NamedTuple, Self

import tensorflow as tf

_AROUND = [row * 2**32 + column for row in (-1, 0, 1) for column in (-1, 0, 1)]


class Columns(NamedTuple):
    """The columns that hold a point, numbered. The number `size` stands for an empty one."""

    own: tf.Tensor  # (N,): each point's column.
    around: tf.Tensor  # (size, 9)
    size: tf.Tensor

    @classmethod
    def of(cls, x: tf.Tensor, y: tf.Tensor) -> Self:
        """From each point's int64 place on the grid."""
        keys, own = tf.unique(x * 2**32 + y)
        size = tf.size(keys)
        # Numbering the columns first makes `unique` a lookup table that any runtime has.
        around = tf.reshape(keys[:, None] + tf.constant(_AROUND, tf.int64), [-1])
        numbers = tf.minimum(tf.unique(tf.concat([keys, around], axis=0)).idx[size:], size)
        return cls(own, tf.reshape(numbers, [-1, len(_AROUND)]), size)


def grid_places(points: tf.Tensor, side: float) -> list[tf.Tensor]:
    """The int64 x and y of each point's column."""
    return [tf.cast(tf.floor(points[:, axis] / side), tf.int64) for axis in range(2)]
