"""The choice between an op's compiled kernel and its portable definition."""

import contextlib
import contextvars
from collections.abc import Iterator

import tensorflow as tf

from pointasnl_tf import kernels
from pointasnl_tf.choices import FORMS, Form
from pointasnl_tf.errors import InputError
from pointasnl_tf.internals import is_exporting, is_under_xla
from pointasnl_tf.ops import cuda, device

_chosen: contextvars.ContextVar[Form | None] = contextvars.ContextVar("form", default=None)


@contextlib.contextmanager
def use(form: Form) -> Iterator[None]:
    """Picks the form of the ops that run, or are traced, inside the scope.

    Outside any scope, ops are compiled unless they will run on a GPU or a SavedModel is being written. Inside
    `use("compiled")` they are compiled then too. XLA and types other than float32 always get the portable form.
    A function that was traced earlier keeps the form that it was traced with, and other threads are not affected.

    Args:
        form: "compiled" for our kernels, or "portable" for stock TensorFlow ops.
    """
    if form not in FORMS:
        raise InputError(f'form must be "compiled" or "portable", not {form!r}')
    if form == "compiled" and not kernels.library_files():
        raise InputError(kernels.NOT_INSTALLED)
    token = _chosen.set(form)
    try:
        yield
    finally:
        _chosen.reset(token)


def is_compiled(tensor: tf.Tensor, has_cuda_kernel: bool = False) -> bool:
    """Whether an op on this tensor should run its compiled kernel."""
    chosen = _chosen.get()
    if chosen == "portable" or tensor.dtype != tf.float32 or not kernels.library_files() or is_under_xla():
        return False
    lacks_kernel = device.is_gpu() and not (has_cuda_kernel and cuda.LOADED)
    return chosen == "compiled" or not (lacks_kernel or is_exporting())
