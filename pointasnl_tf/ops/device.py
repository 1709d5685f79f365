"""The kind of device that the ops which are being called or traced will run on."""

import contextlib
import contextvars
from collections.abc import Iterator

import tensorflow as tf

from pointasnl_tf.internals import is_exporting, is_in_dataset, requested_device_type

_is_for_a_cpu = contextvars.ContextVar("is_for_a_cpu", default=False)


def is_gpu() -> bool:
    """TensorFlow prefers a visible GPU, but not under `tf.device("CPU")` or in tf.data. An export is made for a CPU."""
    if _is_for_a_cpu.get() or not tf.config.get_visible_devices("GPU"):
        return False
    return requested_device_type() != "CPU" and not is_in_dataset() and not is_exporting()


@contextlib.contextmanager
def for_a_cpu() -> Iterator[None]:
    """Traces what suits a CPU, whatever this machine has. Unlike `tf.device`, it ties no op to a device."""
    token = _is_for_a_cpu.set(True)
    try:
        yield
    finally:
        _is_for_a_cpu.reset(token)
