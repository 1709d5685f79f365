"""Heights above the lowest point nearby, which tell a crop of a roof or a canopy where the ground is."""

import tensorflow as tf

from pointasnl_tf.pipelines.columns import Columns, grid_places


def height_above_lowest(points: tf.Tensor, side: float) -> tf.Tensor:
    """Each of (N, 3) points' height above the lowest in the 3 x 3 columns around it, of the given side."""
    columns = Columns.of(grid_places(points, side))
    lowest = tf.math.unsorted_segment_min(points[:, 2], columns.own, columns.size + 1)
    floors = tf.reduce_min(tf.gather(lowest, columns.around), axis=1)
    return tf.cast(points[:, 2] - tf.gather(floors, columns.own), tf.float32)
