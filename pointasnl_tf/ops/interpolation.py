"""Inverse-distance interpolation from the three nearest points."""

import tensorflow as tf

from pointasnl_tf.ops import checks, precision
from pointasnl_tf.ops.grouping import group_sum
from pointasnl_tf.ops.neighbors import knn


def interpolate(points: tf.Tensor, features: tf.Tensor, queries: tf.Tensor) -> tf.Tensor:
    """Averages the features of each query's 3 nearest points, weighted by 1 / max(squared distance, 1e-10).

    Gradients pass into the features only. With fewer than 3 points, the missing ones weigh nothing.

    Args:
        points: (batch, points, 3)
        features: (batch, points, channels)
        queries: (batch, queries, 3)

    Returns:
        (batch, queries, channels)
    """
    points = checks.as_points("points", points)
    features = checks.as_tensor("features", features, "batch", "points", "channels")
    for axis in (0, 1):
        features = checks.match_axis("features", features, "points", points, axis)
    return group_sum(features, *interpolation_weights(points, queries))


def interpolation_weights(points: tf.Tensor, queries: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The indices and weights that `interpolate` uses, each (batch, queries, 3).

    Args:
        points: (batch, points, 3)
        queries: (batch, queries, 3)
    """
    distances, neighbors = knn(points, queries, 3)
    closeness = 1 / tf.maximum(tf.stop_gradient(distances), 1e-10)
    # A product sums so short an axis many times faster than reduce_sum does.
    with precision.use("exact"):
        return neighbors, closeness / precision.matmul(closeness, tf.ones([3, 3], closeness.dtype))
