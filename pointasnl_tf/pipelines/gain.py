"""A return's strength beside that of its surroundings, which is the same for every sensor gain and value range."""

import tensorflow as tf

from pointasnl_tf.ops.cells import pick
from pointasnl_tf.pipelines.columns import Columns

UNMEASURED = 0.5


def relative_strength(values: tf.Tensor, columns: Columns) -> tf.Tensor:
    """v / (v + m) for (N,) values v, where m is the geometric mean of the positive ones in the 3 x 3 columns around.

    It runs from 0 to 1, and is 1/2 where nothing was measured. A few saturated values hardly move a geometric mean.
    """
    is_positive = values > 0
    terms = (tf.math.log(tf.where(is_positive, values, 1)), tf.cast(is_positive, tf.float32))
    logs, counts = (
        tf.reduce_sum(columns.nearby(tf.math.unsorted_segment_sum(each, columns.own, columns.size)), axis=0)
        for each in terms
    )
    typical = pick(tf.where(counts > 0, tf.exp(logs / counts), 0), columns.own)
    return tf.where(typical > 0, 1 - typical / (tf.nn.relu(values) + typical), UNMEASURED)
