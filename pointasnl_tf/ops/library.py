"""The compiled op library."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from pointasnl_tf import kernels
from pointasnl_tf.ops import precision

_wrappers = tf.load_op_library(str(kernels.library_files()[0])) if kernels.library_files() else None
if _wrappers is None:
    logging.getLogger(__name__).warning("%s", kernels.NOT_INSTALLED)

ABSENT = np.zeros(0, np.float32)
"""Stands for an optional input that is not given."""


def run(name: str, *inputs: Any) -> Any:
    """Runs a compiled op, such as "knn", or its twin in bfloat16 if that is asked for. An input of None is absent."""
    kernels.loaded_build().pointasnl_set_thread_count(tf.config.threading.get_intra_op_parallelism_threads())
    op = getattr(_wrappers, f"pointasnl_{name}")
    if precision.current() == "bfloat16":
        op = getattr(_wrappers, f"pointasnl_{name}_bfloat16", op)
    return op(*(ABSENT if value is None else value for value in inputs))


def gradient_of_product(name: str) -> Callable[[Callable], Callable]:
    """Like `tf.RegisterGradient`, for an op and its twin in bfloat16. Each gradient has its op's precision."""

    def register(gradient: Callable) -> Callable:
        tf.RegisterGradient(f"Pointasnl{name}Bfloat16")(precision.use("bfloat16")(gradient))
        return tf.RegisterGradient(f"Pointasnl{name}")(precision.use("float32")(gradient))

    return register


def shaped(tensor: tf.Tensor, *sizes: int | tf.Tensor | None) -> tf.Tensor:
    """Tells the graph an output's shape, which TensorFlow's C API gives an op no way to work out."""
    if not tf.executing_eagerly():
        tensor.set_shape([tf.get_static_value(size) if tf.is_tensor(size) else size for size in sizes])
    return tensor


def present(tensor: tf.Tensor) -> tf.Tensor | None:
    """An op's input, or None if it was absent."""
    return None if tensor.shape == ABSENT.shape else tensor


def input_gradients(op: tf.Operation, *gradients: tf.Tensor | None) -> list[tf.Tensor | None]:
    """One gradient for each input of an op, given those of its first inputs."""
    padded = [*gradients, *[None] * (len(op.inputs) - len(gradients))]
    return [
        None if gradient is None or present(value) is None else shaped(gradient, *value.shape)
        for value, gradient in zip(op.inputs, padded, strict=True)
    ]


def gradients_through(
    steps: Callable[..., tf.Tensor], inputs: Sequence[tf.Tensor], gradient: tf.Tensor
) -> list[tf.Tensor | None]:
    """The gradients of an op that has no backward kernel, by running its steps again one at a time."""
    inputs = [shaped(tf.identity(value), *value.shape) for value in inputs]  # One tensor may fill two places.
    watched = [value for value in inputs if value.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(watched)
        output = steps(*inputs)
    gradients = iter(tape.gradient(output, watched, gradient))
    return [next(gradients) if value.dtype.is_floating else None for value in inputs]
