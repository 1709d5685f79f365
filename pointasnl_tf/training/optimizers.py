"""The recipes' optimisers."""

from typing import Any

import keras

from pointasnl_tf.errors import InputError
from pointasnl_tf.internals import FusedAdam, rate_or_schedule
from pointasnl_tf.training.schedules import Schedule


class _SettableRate(keras.optimizers.Optimizer):
    """Setting `learning_rate`, as `ReduceLROnPlateau` does, holds one of our schedules at that rate."""

    @property
    def learning_rate(self) -> Any:
        return super().learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: Any) -> None:
        if isinstance(schedule := rate_or_schedule(self), Schedule) and not callable(rate):
            schedule.hold(rate)
        else:
            keras.optimizers.Optimizer.learning_rate.fset(self, rate)


@keras.saving.register_keras_serializable("pointasnl_tf")
class Adam(_SettableRate, FusedAdam):
    """`keras.optimizers.Adam`, with the same arguments, variables and results. `weight_decay` makes it AdamW.

    Keras spends a dozen ops, each with a temporary, on every variable. With 20 million weights in 300 variables
    that is a large part of a training step on a CPU, and of the time to trace one. TensorFlow's fused update is not.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.amsgrad:
            raise InputError("amsgrad is not supported: use keras.optimizers.Adam")


@keras.saving.register_keras_serializable("pointasnl_tf")
class SGD(_SettableRate, keras.optimizers.SGD):
    """`keras.optimizers.SGD`, whose rate a callback can set although it follows one of our schedules."""
