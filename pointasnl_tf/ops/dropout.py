"""Stateless dropout."""

import numpy as np
import tensorflow as tf

from pointasnl_tf.ops import library
from pointasnl_tf.ops.form import is_compiled


def dropout(values: tf.Tensor, rate: float, seed: tf.Tensor) -> tf.Tensor:
    """Zeroes a share `rate` of the values and divides the rest by 1 - rate.

    Which ones is a hash of their positions and of `seed`, two integers, and is the same in both forms.
    """
    key = tf.random.stateless_uniform([2], seed, None, None, tf.int32)
    threshold, scale = np.uint32(rate * 2**32), 1 / (1 - rate)
    if is_compiled(values):
        return library.shaped(library.run("dropout", values, key, threshold.view(np.int32), scale), *values.shape)
    first, second = (tf.bitcast(word, tf.uint32) for word in tf.unstack(key))
    positions = tf.cast(tf.range(tf.size(values, tf.int64)), tf.uint32)
    hashes = _mix(_mix(positions ^ first) ^ second)
    return tf.where(tf.reshape(hashes >= threshold, tf.shape(values)), values * scale, 0)


def _mix(bits: tf.Tensor) -> tf.Tensor:
    """MurmurHash3's finaliser."""
    bits = (bits ^ tf.bitwise.right_shift(bits, 16)) * 0x85EBCA6B
    bits = (bits ^ tf.bitwise.right_shift(bits, 13)) * 0xC2B2AE35
    return bits ^ tf.bitwise.right_shift(bits, 16)


@tf.RegisterGradient("PointasnlDropout")
def _dropout_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    return library.input_gradients(op, library.run("dropout", gradient, *op.inputs[1:]))
