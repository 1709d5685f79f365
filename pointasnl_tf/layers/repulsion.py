"""Losses that keep shifted centers apart."""

import tensorflow as tf

from pointasnl_tf import ops

_BANDWIDTH = 0.03


def repulsion_loss(centers: tf.Tensor, radius: float = 0.07) -> tf.Tensor:
    """The original code's repulsion term: the mean of radius - d * exp(-d² / 0.03²).

    d runs over each center's distances to the 2nd to 5th nearest of the 20 that `ball_query` lists, repeats included.

    Args:
        centers: (batch, centers, 3)
        radius: That of the ball query.
    """
    ball = ops.ball_query(centers, centers, radius, 20)
    closeness = -_squared_distances(tf.stop_gradient(centers), ball)
    nearest = tf.gather(ball, tf.math.top_k(closeness, 5).indices[:, :, 1:], batch_dims=2)
    squared = tf.maximum(_squared_distances(centers, nearest), 1e-12)
    return _mean(radius - tf.sqrt(squared) * tf.exp(-squared / _BANDWIDTH**2))


def paper_repulsion_loss(centers: tf.Tensor) -> tf.Tensor:
    """The paper's repulsion term (eq. 9): exp(-d² / 0.03²) summed over a center's 4 nearest others, per center.

    Args:
        centers: (batch, centers, 3)
    """
    terms = tf.exp(-ops.knn(centers, centers, 5)[0][:, :, 1:] / _BANDWIDTH**2)
    return 4 * _mean(terms)


def _mean(terms: tf.Tensor) -> tf.Tensor:
    """Zero for an empty batch."""
    return tf.math.divide_no_nan(tf.reduce_sum(terms), tf.cast(tf.size(terms), terms.dtype))


def _squared_distances(centers: tf.Tensor, neighbors: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.math.squared_difference(ops.group(centers, neighbors), centers[:, :, None]), axis=3)
