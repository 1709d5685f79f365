"""How far the factors of a matrix product may be rounded. Its sums, and all other arithmetic, stay in float32.

| Precision | On a CPU | On a GPU |
|---|---|---|
| "exact" | float32 | float64, since a float32 product has only TF32's 10 bits there |
| "float32" | float32 | float32 |
| "bfloat16" | bfloat16 in the compiled ops, given AVX512-BF16 | bfloat16 |
| "float16" | float32 | float16 |
"""

import contextlib
import contextvars
from collections.abc import Iterator

import tensorflow as tf

from pointasnl_tf.ops import device

THIN = 16  # A factor with fewer channels is not worth rounding, and may well be positions. The kernels agree.

_current = contextvars.ContextVar("precision", default="float32")


def current() -> str:
    return _current.get()


@contextlib.contextmanager
def use(precision: str) -> Iterator[None]:
    """For the products that run or are traced inside the scope. What lies within an exact scope stays exact."""
    token = _current.set("exact" if current() == "exact" else precision)
    try:
        yield
    finally:
        _current.reset(token)


def matmul(left: tf.Tensor, right: tf.Tensor, transpose_a: bool = False, transpose_b: bool = False) -> tf.Tensor:
    """`tf.matmul` in the current precision."""
    dtype = left.dtype
    if dtype == tf.float32 and device.is_gpu():
        if current() == "exact":
            dtype = tf.float64
        elif current() in ("bfloat16", "float16") and not any(map(is_thin, (*left.shape[-2:], *right.shape[-2:]))):
            dtype = tf.as_dtype(current())
    return tf.cast(tf.matmul(tf.cast(left, dtype), tf.cast(right, dtype), transpose_a, transpose_b), left.dtype)


def is_thin(size: int | None) -> bool:
    return size is not None and size < THIN
