"""Dropout that can be resumed."""

import random
from typing import Any

import keras
import tensorflow as tf

from pointasnl_tf.layers.base import Layer, Shape, serializable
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
            raise ValueError(f"the dropout rate must lie in [0, 1), not {rate}")
        self.rate = rate
        self.seed = seed
        start = [random.getrandbits(31) if seed is None else seed, 0]
        self.seed_and_step = self.add_weight(
            (2,), lambda _, dtype: keras.ops.array(start, dtype), "int64", trainable=False, name="seed_and_step"
        )
        self.built = True

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training or self.rate == 0:
            return inputs
        state = tf.convert_to_tensor(self.seed_and_step.value)
        self.seed_and_step.assign(state + tf.constant([0, 1], tf.int64))
        replica = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int64)
        return dropout(inputs, self.rate, state + replica * tf.constant([1 << 31, 0], tf.int64))
