"""An optimiser that learns more than Adam from each step, at the price of a few small matrix products."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pointasnl_tf.internals import adam_momentum, decay, variable_index
from pointasnl_tf.ops.dense import dense
from pointasnl_tf.training.optimizers import Adam

_MIN_SIDE = 32  # Narrower kernels read raw features or write logits, where Adam does better.
_MAX_WEIGHTS = 2**17  # A larger kernel's products would take longer than the rest of a step.
_ITERATIONS = 3
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.7750, 2.0315
_ADAM_RMS = 0.2


@keras.saving.register_keras_serializable("pointasnl_tf")
class Muon(Adam):
    """Moves a hidden kernel equally far in every direction of its momentum, and all other variables as `Adam` does.

    It is Muon (Jordan et al. 2024), with steps scaled to the size of Adam's (Liu et al. 2025), so that one rate and
    one weight decay suit both. It takes Adam's arguments.

        momentum += (1 - beta_1) (gradient - momentum)
        kernel -= rate * 0.2 sqrt(longest side) * orthogonalized(beta_1 momentum + (1 - beta_1) gradient)
    """

    def build(self, variables: list[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            self.is_hidden_kernel = tuple(map(_is_hidden_kernel, variables))

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        if not self.is_hidden_kernel[variable_index(self, variable)]:
            super().update_step(gradient, variable, learning_rate)
            return
        decay(self, variable, learning_rate)
        gradient, stored = tf.convert_to_tensor(gradient), adam_momentum(self, variable)
        momentum = stored + (1 - self.beta_1) * (gradient - stored)
        stored.assign(momentum, read_value=False)
        direction = orthogonalized(momentum + (1 - self.beta_1) * (gradient - momentum))
        length = learning_rate.rate * _ADAM_RMS * math.sqrt(max(variable.shape))
        variable.assign_sub(length * direction, read_value=False)


def orthogonalized(matrix: tf.Tensor) -> tf.Tensor:
    """The matrix with all but its smallest singular values brought near 1, by Newton-Schulz iterations."""
    rows, columns = matrix.shape
    if rows < columns:
        return tf.transpose(orthogonalized(tf.transpose(matrix)))
    matrix = tf.math.l2_normalize(matrix, epsilon=1e-30)
    linear = tf.constant(_LINEAR * np.eye(columns), matrix.dtype)
    for iteration in range(_ITERATIONS):
        gram = dense([tf.transpose(matrix)], matrix)
        if iteration == 0:  # This bounds the largest singular value more tightly, which saves an iteration.
            scale = tf.math.rsqrt(tf.norm(gram) + 1e-12)
            matrix, gram = matrix * scale, gram * tf.square(scale)
        matrix = dense([matrix], dense([gram], _QUINTIC * gram, linear + _CUBIC * gram))
    return matrix


def _is_hidden_kernel(variable: keras.Variable) -> bool:
    shape = tuple(variable.shape)
    return (
        variable.name == "kernel" and len(shape) == 2 and min(shape) >= _MIN_SIDE and math.prod(shape) <= _MAX_WEIGHTS
    )
