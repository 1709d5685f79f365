"""Pieces of augmentation that shapes and scenes share."""

import math

import tensorflow as tf


def rotation(angle: tf.Tensor, axis: int) -> tf.Tensor:
    """The (3, 3) matrix that turns row vectors by `angle` about an axis: `points @ rotation(angle, 2)`."""
    cos, sin = tf.cos(angle), tf.sin(angle)
    about_x = tf.convert_to_tensor([[1.0, 0.0, 0.0], [0.0, cos, sin], [0.0, -sin, cos]])
    return tf.roll(about_x, [axis, axis], [0, 1])


def random_turn(seed: tf.Tensor, axis: int) -> tf.Tensor:
    """A `rotation` by any angle."""
    return rotation(tf.random.stateless_uniform([], seed, 0, 2 * math.pi), axis)


def into_unit_ball(points: tf.Tensor) -> tf.Tensor:
    """Centres (..., N, 3) points on their mean, and scales the farthest to distance 1. Equal points become 0."""
    points -= points[..., :1, :]  # Exact for equal points, whose rounded mean would be blown up.
    points -= tf.reduce_mean(points, axis=-2, keepdims=True)
    radius = tf.reduce_max(tf.norm(points, axis=-1, keepdims=True), axis=-2, keepdims=True)
    return tf.math.divide_no_nan(points, radius)
