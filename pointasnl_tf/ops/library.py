"""The compiled op library."""

import ctypes
import importlib.resources
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

_NAME = "libpointasnl_ops.so"
_OTHER_BUILD = os.environ.get("POINTASNL_LIBRARY_DIR")  # Such as the one with sanitizers.
_ENTRY = (
    Path(_OTHER_BUILD, _NAME).resolve() if _OTHER_BUILD else Path(str(importlib.resources.files(__package__) / _NAME))
)
if not _ENTRY.exists():
    raise ImportError(f"{_ENTRY} is missing: build it with `pip install .`, or `pip install -e .` in a checkout")

_wrappers = tf.load_op_library(str(_ENTRY))
_entry = ctypes.CDLL(str(_ENTRY))
_entry.pointasnl_instruction_set.restype = ctypes.c_char_p

ABSENT = np.zeros(0, np.float32)
"""Stands for an optional input that is not given."""


def instruction_set() -> str:
    """The kernels in use: "avx512", "avx2" or "baseline". POINTASNL_INSTRUCTION_SET can ask for a slower one."""
    return _entry.pointasnl_instruction_set().decode()


def library_files() -> list[Path]:
    """The file that a process must load to get the compiled ops, then the files that must lie beside it."""
    return [_ENTRY, *sorted(_ENTRY.parent.glob("libpointasnl_ops_*.so"))]


_set_thread_count = ctypes.CDLL(
    str(_ENTRY.with_stem(f"libpointasnl_ops_{instruction_set()}"))
).pointasnl_set_thread_count


def run(name: str, *inputs: Any) -> Any:
    """Runs a compiled op, such as "knn". An input that is None is absent."""
    _set_thread_count(tf.config.threading.get_intra_op_parallelism_threads())
    return getattr(_wrappers, f"pointasnl_{name}")(*(ABSENT if value is None else value for value in inputs))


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
