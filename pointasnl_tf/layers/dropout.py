"""Dropout that can be resumed."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Layer, Shape, serializable
from pointasnl_tf.layers.step_seed import add_step_seed, next_seed
from pointasnl_tf.ops.dropout import dropout


@serializable
class Dropout(Layer):
    """Dropout whose mask is a function of a seed and a step count, both saved with the weights.

    Args:
        rate: The share of values that training zeroes.
        seed: By default drawn from the generator that `keras.utils.set_random_seed` seeds.
    """

    def __init__(self, rate: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 0 <= rate < 1:
            raise InputError(f"the dropout rate must lie in [0, 1), not {rate}")
        self.rate = rate
        self.seed = seed
        self.step_seed = add_step_seed(self, seed)
        self.built = True

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training or self.rate == 0:
            return inputs
        return dropout(inputs, self.rate, next_seed(self.step_seed))
