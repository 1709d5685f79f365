"""Batch normalisation in three steps: sums, an affine map, and applying that map.

Statistics travel as `sums`, a float64 (3, channels) tensor of each channel's count, sum and sum of squares, so that
replicas can add theirs. An `affine` map is a (2, channels) tensor: a scale and a shift.

A normalisation's variables are the rows of two tensors: `learned` is gamma, beta and the bias of the dense map before
it, and `moving` is the moving mean and variance. The bias is folded into the affine map, so sums are taken, and the map
is applied, on values without it.
"""

import tensorflow as tf

from pointasnl_tf.ops import library
from pointasnl_tf.ops.form import is_compiled

EPSILON = 1e-3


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


def affine_from_moving(learned: tf.Tensor, moving: tf.Tensor) -> tf.Tensor:
    """The map x -> gamma * (x + bias - mean) / sqrt(variance + EPSILON) + beta."""
    if is_compiled(learned):
        return library.shaped(library.run("affine_from_moving", learned, moving, EPSILON), *moving.shape)
    return _affine(learned, moving)


def _affine(learned: tf.Tensor, statistics: tf.Tensor) -> tf.Tensor:
    (gamma, beta, bias), (mean, variance) = tf.unstack(learned), tf.unstack(statistics)
    scale = gamma * tf.math.rsqrt(variance + EPSILON)
    return tf.stack([scale, beta + (bias - mean) * scale])


def affine_from_sums(
    learned: tf.Tensor, moving: tf.Tensor, sums: tf.Tensor, momentum: tf.Tensor, unbiased: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """The map that normalises by a batch's own statistics, and the next value of `moving`.

    The moving variance takes the Bessel-corrected batch variance if `unbiased`. An empty batch moves nothing.
    """
    if is_compiled(learned):
        affine, next_moving = library.run("affine_from_sums", learned, moving, EPSILON, sums, momentum, int(unbiased))
        return library.shaped(affine, *moving.shape), library.shaped(next_moving, *moving.shape)

    count, total, squares = tf.unstack(sums)
    step = (1 - momentum) * tf.cast(count > 0, moving.dtype)
    count = tf.stop_gradient(tf.maximum(count, 1))
    mean = total / count
    variance = tf.maximum(squares / count - tf.square(mean), 0)
    tracked_variance = variance * count / tf.maximum(count - 1, 1) if unbiased else variance
    mean += tf.cast(learned[2], tf.float64)
    batch, tracked = (tf.cast(tf.stack([mean, second]), moving.dtype) for second in (variance, tracked_variance))
    return _affine(learned, batch), moving + step * (tracked - moving)


def activate(values: tf.Tensor, affine: tf.Tensor, slope: float) -> tf.Tensor:
    """leaky_relu(values * scale + shift) on (..., channels) values. Slope 0 is ReLU, and slope 1 no activation."""
    if is_compiled(values):
        return library.shaped(library.run("activate", values, affine, slope), *values.shape)
    scale, shift = tf.unstack(affine)
    return leaky_relu(values * scale + shift, slope)


def add_normalized(residual: tf.Tensor, values: tf.Tensor, affine: tf.Tensor) -> tf.Tensor:
    """residual + values * scale + shift"""
    if is_compiled(values):
        return library.shaped(library.run("add_activated", values, affine, 1.0, residual), *values.shape)
    return residual + activate(values, affine, 1.0)


def leaky_relu(values: tf.Tensor, slope: float) -> tf.Tensor:
    if slope == 1:
        return values
    return tf.nn.relu(values) if slope == 0 else tf.where(values > 0, values, values * slope)


@tf.RegisterGradient("PointasnlAffineFromMoving")
def _from_moving_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    return library.input_gradients(op, *library.gradients_through(_affine, op.inputs[:2], gradient))


@tf.RegisterGradient("PointasnlAffineFromSums")
def _from_sums_gradient(op: tf.Operation, gradient: tf.Tensor, _: tf.Tensor) -> list[tf.Tensor | None]:
    learned, _, epsilon, sums = op.inputs[:4]
    by_learned, by_sums = library.run("affine_from_sums_grad", learned, epsilon, sums, gradient)
    return library.input_gradients(op, by_learned, None, None, by_sums)


@tf.RegisterGradient("PointasnlActivate")
def _activate_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    return library.input_gradients(op, *library.run("activate_grad", *op.inputs, gradient))


@tf.RegisterGradient("PointasnlAddActivated")
def _add_activated_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    return library.input_gradients(op, *library.run("activate_grad", *op.inputs[:3], gradient), None, gradient)
