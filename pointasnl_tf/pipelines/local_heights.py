"""Heights above the lowest point nearby, which tell a crop of a roof or a canopy where the ground is."""

import tensorflow as tf

_AROUND = [row * 2**32 + column for row in (-1, 0, 1) for column in (-1, 0, 1)]


def height_above_lowest(points: tf.Tensor, side: float) -> tf.Tensor:
    """Each of (N, 3) points' height above the lowest in the 3 x 3 columns around it, of the given side."""
    x, y = tf.unstack(tf.cast(tf.floor(points[:, :2] / side), tf.int64), num=2, axis=1)
    columns, own = tf.unique(x * 2**32 + y)
    count = tf.size(columns)
    lowest = tf.math.unsorted_segment_min(points[:, 2], own, count + 1)  # The last stands for an empty column.
    # Numbering the columns first makes `unique` a lookup table that any runtime has.
    around = tf.reshape(columns[:, None] + tf.constant(_AROUND, tf.int64), [-1])
    numbers = tf.minimum(tf.unique(tf.concat([columns, around], axis=0)).idx[count:], count)
    floors = tf.reduce_min(tf.reshape(tf.gather(lowest, numbers), [-1, len(_AROUND)]), axis=1)
    return tf.cast(points[:, 2] - tf.gather(floors, own), tf.float32)
