"""Making a training step on a CPU give the same bits every time."""

import contextlib
from collections.abc import Iterator

import tensorflow as tf
from tensorflow.python.eager import context


@contextlib.contextmanager
def in_fixed_order() -> Iterator[None]:
    """Functions called in this scope run their ops one after another, each still on all cores.

    Otherwise TensorFlow adds up three or more gradients in an order that depends on timing, and two runs drift apart.
    """
    runtime = context.context()  # The memory optimiser has no public switch.
    previous = runtime.function_call_options
    config = tf.compat.v1.ConfigProto.FromString(previous.config_proto_serialized)
    rewrites = config.graph_options.rewrite_options
    rewrites.memory_optimization = rewrites.NO_MEM_OPT  # It turns such sums into variables that are added to in turn.
    runtime.function_call_options = context.FunctionCallOptions("SINGLE_THREADED_EXECUTOR", config)
    try:
        yield
    finally:
        runtime.function_call_options = previous
