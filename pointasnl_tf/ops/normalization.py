"""Batch normalisation in three steps: sums, an affine map, and applying that map.

Statistics travel as `sums`, a float64 (3, channels) tensor of each channel's count, sum and sum of squares, so that
replicas can add theirs. An `affine` map is a (2, channels) tensor: a scale and a shift.
"""

from typing import NamedTuple

import tensorflow as tf

from pointasnl_tf.ops import library
from pointasnl_tf.ops.form import is_compiled

EPSILON = 1e-3


class Normalization(NamedTuple):
    """The variables of a normalisation, each (channels,), and the bias of the dense map before it.

    The bias is folded into the affine map, so sums are taken, and the map is applied, on values without it.
    """

    gamma: tf.Tensor
    beta: tf.Tensor
    bias: tf.Tensor
    moving_mean: tf.Tensor
    moving_variance: tf.Tensor


def column_sums(values: tf.Tensor) -> tf.Tensor:
    """The sums of (..., channels) values, in stock ops. The compiled kernels take them on the fly."""

    def total(terms: tf.Tensor) -> tf.Tensor:  # Only the first, short stage rounds to float32.
        partial = tf.cast(tf.reduce_sum(terms, axis=-2), tf.float64)
        return tf.reduce_sum(tf.reshape(partial, [-1, values.shape[-1]]), axis=0)

    count = tf.cast(tf.reduce_prod(tf.shape(values, tf.int64)[:-1]), tf.float64)
    # Differences from the mean stay exact where the mean dwarfs the spread.
    rough_mean = tf.stop_gradient(tf.cast(total(values) / tf.maximum(count, 1), values.dtype))
    differences = values - rough_mean
    pivot, first, second = tf.cast(rough_mean, tf.float64), total(differences), total(tf.square(differences))
    return tf.stack([count + 0 * pivot, count * pivot + first, second + pivot * (count * pivot + 2 * first)])


def affine_from_moving(norm: Normalization) -> tf.Tensor:
    """The map x -> gamma * (x + bias - moving_mean) / sqrt(moving_variance + EPSILON) + beta."""
    if is_compiled(norm.gamma):
        return library.shaped(library.run("affine_from_moving", *norm, EPSILON), 2, *norm.gamma.shape)
    return _portable_from_moving(norm)


def _portable_from_moving(norm: Normalization) -> tf.Tensor:
    scale = norm.gamma * tf.math.rsqrt(norm.moving_variance + EPSILON)
    return tf.stack([scale, norm.beta + (norm.bias - norm.moving_mean) * scale])


def affine_from_sums(
    norm: Normalization, sums: tf.Tensor, momentum: tf.Tensor, unbiased: bool
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The map that normalises by a batch's own statistics, and the next moving mean and variance.

    The moving variance takes the Bessel-corrected batch variance if `unbiased`. An empty batch moves nothing.
    """
    if is_compiled(norm.gamma):
        affine, mean, variance = library.run("affine_from_sums", *norm, EPSILON, sums, momentum, int(unbiased))
        width = norm.gamma.shape[0]
        return library.shaped(affine, 2, width), library.shaped(mean, width), library.shaped(variance, width)

    count, total, squares = tf.unstack(sums)
    step = (1 - momentum) * tf.cast(count > 0, norm.gamma.dtype)
    count = tf.stop_gradient(tf.maximum(count, 1))
    mean = total / count
    variance = tf.maximum(squares / count - tf.square(mean), 0)
    tracked_variance = variance * count / tf.maximum(count - 1, 1) if unbiased else variance
    mean, variance, tracked_variance = (tf.cast(x, norm.gamma.dtype) for x in (mean, variance, tracked_variance))
    mean += norm.bias
    return (
        _portable_from_moving(norm._replace(moving_mean=mean, moving_variance=variance)),
        norm.moving_mean + step * (mean - norm.moving_mean),
        norm.moving_variance + step * (tracked_variance - norm.moving_variance),
    )


def activate(values: tf.Tensor, affine: tf.Tensor, slope: float) -> tf.Tensor:
    """leaky_relu(values * scale + shift) on (..., channels) values. Slope 0 is ReLU, and slope 1 no activation."""
    if is_compiled(values):
        return library.shaped(library.run("activate", values, affine, slope), *values.shape)
    scale, shift = tf.unstack(affine)
    return leaky_relu(values * scale + shift, slope)


def leaky_relu(values: tf.Tensor, slope: float) -> tf.Tensor:
    if slope == 1:
        return values
    return tf.nn.relu(values) if slope == 0 else tf.where(values > 0, values, values * slope)


@tf.RegisterGradient("PointasnlAffineFromMoving")
def _from_moving_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    norm = Normalization(*op.inputs[:5])
    return library.input_gradients(op, *library.gradients_through(lambda *v: _portable_from_moving(Normalization(*v)), norm, gradient))


@tf.RegisterGradient("PointasnlAffineFromSums")
def _from_sums_gradient(op: tf.Operation, gradient: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    gamma, epsilon, sums = op.inputs[0], op.inputs[5], op.inputs[6]
    *by_variable, by_sums = library.run("affine_from_sums_grad", gamma, epsilon, sums, gradient)
    return library.input_gradients(op, *by_variable, None, None, None, by_sums)


@tf.RegisterGradient("PointasnlActivate")
def _activate_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    return library.input_gradients(op, *library.run("activate_grad", *op.inputs, gradient))
