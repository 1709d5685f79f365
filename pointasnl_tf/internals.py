"""Every use of a private name of Keras or TensorFlow. Importing this module fails if one of them has vanished."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from tensorflow.python.eager import context

_EXPORTERS = ("keras.src.export.saved_model", "tensorflow.python.saved_model.save")
_DATASET_TRACERS = ("tensorflow.python.data.ops.structured_function",)


def is_under_xla() -> bool:
    return not tf.executing_eagerly() and tf.__internal__.get_enclosing_xla_context() is not None


def is_exporting() -> bool:
    """Keras traces a model before TensorFlow's saver starts, and sets no flag: only the stack tells."""
    return _is_traced_by(_EXPORTERS)


def is_in_dataset() -> bool:
    return _is_traced_by(_DATASET_TRACERS)


def _is_traced_by(modules: tuple[str, ...]) -> bool:
    frame = None if tf.executing_eagerly() else inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith(modules):
            return True
        frame = frame.f_back
    return False


def requested_device_type() -> str | None:
    """That of the innermost `tf.device` scope, in the graph that is being traced or around its call."""
    traced = None if tf.executing_eagerly() else tf.DeviceSpec.from_string(tf.no_op().device).device_type
    return traced or context.context().device_spec.device_type


def sublayers(layer: keras.layers.Layer, recursive: bool) -> list[keras.layers.Layer]:
    return layer._flatten_layers(include_self=False, recursive=recursive)


def own_variables(layer: keras.layers.Layer) -> list[keras.Variable]:
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def rate_or_schedule(optimizer: keras.optimizers.Optimizer) -> Any:
    """What an optimiser was given as its `learning_rate`. The public attribute holds only the current value."""
    return getattr(optimizer, "inner_optimizer", optimizer)._learning_rate


def variable_index(optimizer: keras.optimizers.Optimizer, variable: tf.Variable) -> int:
    """A variable's place among those that the optimiser was built with."""
    return optimizer._get_variable_index(variable)


def adam_momentum(optimizer: keras.optimizers.Adam, variable: tf.Variable) -> tf.Variable:
    return optimizer._momentums[variable_index(optimizer, variable)].value


def mark_higher_as_better(metric: keras.metrics.Metric) -> None:
    """For callbacks that monitor it with mode="auto"."""
    metric._direction = "up"


@contextlib.contextmanager
def in_fixed_order() -> Iterator[None]:
    """Functions that are called within run their ops one after another. The memory optimiser has no public switch."""
    runtime = context.context()
    previous = runtime.function_call_options
    runtime.function_call_options = _ordered_options(previous.config_proto_serialized)
    try:
        yield
    finally:
        runtime.function_call_options = previous


@functools.cache
def _ordered_options(serialized_config: bytes) -> context.FunctionCallOptions:
    config = tf.compat.v1.ConfigProto.FromString(serialized_config)
    rewrites = config.graph_options.rewrite_options
    rewrites.memory_optimization = rewrites.NO_MEM_OPT  # It turns sums into variables that are added to in turn.
    return context.FunctionCallOptions("SINGLE_THREADED_EXECUTOR", config)


class MultiWorkerModel(keras.Model):
    """A model whose `fit` and `evaluate` also work under `MultiWorkerMirroredStrategy`, where Keras 3.16's fail."""

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        # Keras averages the replicas' first batches, which fails unless each is a single tensor.
        if iterator is not None and self.distribute_strategy.num_replicas_in_sync > 1:
            *_, batches = next(iter(iterator))
            iterator, data_batch = None, self.distribute_strategy.experimental_local_results(next(batches))[0]
        super()._maybe_symbolic_build(iterator, data_batch)

    def _make_function(self, step_function: Callable) -> Callable:
        strategy = self.distribute_strategy
        if strategy.num_replicas_in_sync == 1 or strategy.num_replicas_in_sync == len(strategy.extended.worker_devices):
            return super()._make_function(step_function)

        @tf.autograph.experimental.do_not_convert
        def step(data: Any) -> dict[str, tf.Tensor]:
            # Keras averages the workers' logs along axis 0, which a scalar lacks.
            return tf.nest.map_structure(lambda value: tf.expand_dims(value, 0), step_function(data))

        return super()._make_function(step)


class StepScalars(NamedTuple):
    """What the updates of all variables share in one step, in the order of TensorFlow's fused update."""

    kept: tf.Tensor  # By the weight decay.
    beta_1_power: tf.Tensor
    beta_2_power: tf.Tensor
    rate: tf.Tensor
    beta_1: tf.Tensor
    beta_2: tf.Tensor
    epsilon: tf.Tensor


def decay(optimizer: keras.optimizers.Optimizer, variable: tf.Variable, scalars: StepScalars) -> None:
    if optimizer.weight_decay and optimizer._use_weight_decay(variable):
        variable.assign(variable * scalars.kept, read_value=False)


class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam on TensorFlow's fused update, with the weight decay in the same pass."""

    def _clip_gradients(self, gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        return gradients if self.global_clipnorm else super()._clip_gradients(gradients)

    def _all_reduce_sum_gradients(
        self, pairs: list[tuple[tf.Tensor, tf.Variable]]
    ) -> list[tuple[tf.Tensor, tf.Variable]]:
        """Clips the replicas' sum. Keras clips each one's part, which differs from training on one device."""
        gradients, variables = zip(*super()._all_reduce_sum_gradients(pairs), strict=True)
        if self.global_clipnorm:
            gradients = tf.clip_by_global_norm(gradients, self.global_clipnorm)[0]
        return list(zip(gradients, variables, strict=True))

    def _apply_weight_decay(self, variables: list[keras.Variable]) -> None:
        """Left to `update_step`."""

    def _backend_update_step(self, gradients: list[tf.Tensor], variables: list[keras.Variable], rate: Any) -> None:
        dtype = variables[0].dtype
        rate, step = tf.cast(rate, dtype), tf.cast(self.iterations + 1, dtype)
        beta_1, beta_2, epsilon = (tf.constant(x, dtype) for x in (self.beta_1, self.beta_2, self.epsilon))
        kept = 1 - rate * (self.weight_decay or 0)
        scalars = StepScalars(kept, beta_1**step, beta_2**step, rate, beta_1, beta_2, epsilon)
        super()._backend_update_step(gradients, variables, scalars)  # Keras hands its third argument on.

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        decay(self, variable, learning_rate)
        index = self._get_variable_index(variable)
        handles = (v.handle for v in (variable, self._momentums[index].value, self._velocities[index].value))
        names = ("var", "m", "v", "beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon", "grad")
        values = (*handles, *learning_rate[1:], tf.convert_to_tensor(gradient))
        tf.raw_ops.ResourceApplyAdam(**dict(zip(names, values, strict=True)))


def _check_still_there() -> None:
    """A private name that is read raises by itself. One that is overridden or looked for would fail in silence."""
    missing = [name for name in (*_EXPORTERS, *_DATASET_TRACERS) if name not in sys.modules]
    for cls in (MultiWorkerModel, FusedAdam):
        overrides = (name for name, value in vars(cls).items() if inspect.isfunction(value))
        missing += [name for name in overrides if not hasattr(cls.__base__, name)]
    if missing:
        raise ImportError(
            f"pointasnl-tf relies on {', '.join(missing)}, which Keras {keras.__version__} with TensorFlow "
            f"{tf.__version__} lacks. Upgrade pointasnl-tf, or install an earlier Keras."
        )


_check_still_there()
