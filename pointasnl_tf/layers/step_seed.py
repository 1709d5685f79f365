"""Randomness that can be resumed."""

import random

import keras
import tensorflow as tf


def add_step_seed(layer: keras.layers.Layer, seed: int | None = None) -> keras.Variable:
    """Adds a seed and a step count to a layer's saved weights. The default follows `keras.utils.set_random_seed`."""
    start = [random.getrandbits(31) if seed is None else seed, 0]
    return layer.add_weight(
        (2,), lambda _, dtype: tf.constant(start, dtype), "int64", trainable=False, name="step_seed"
    )


def next_seed(step_seed: keras.Variable) -> tf.Tensor:
    """A stateless seed that differs for every step and replica."""
    state = tf.convert_to_tensor(step_seed.value)
    step_seed.assign(state + tf.constant([0, 1], tf.int64))
    replica = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int64)
    return state + replica * tf.constant([1 << 31, 0], tf.int64)
