"""Schedules of the learning rate and of the normalisation momentum, as functions of the step number."""

import math
from typing import Any

import keras
import tensorflow as tf

from pointasnl_tf import layers


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """A rate and a normalisation momentum for each step, on a time scale of `steps`.

    `steps` is a variable, so that a run can fit it to its length or time budget after the step has been traced.
    """

    def __init__(self, learning_rate: float, steps: float) -> None:
        self.learning_rate = learning_rate
        self.initial_steps = steps
        self.steps = tf.Variable(steps, dtype=tf.float64, trainable=False)

    def momentum(self, step: int) -> float:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {"learning_rate": self.learning_rate, "steps": float(self.steps.numpy())}


@keras.saving.register_keras_serializable("pointasnl_tf")
class StepDecay(Schedule):
    """The release's staircase. With s = step // steps:

    rate = max(learning_rate * factor ** s, 1e-5)
    momentum = min(0.99, 1 - 0.5 ** (s + 1))
    """

    def __init__(self, learning_rate: float, steps: float, factor: float) -> None:
        super().__init__(learning_rate, steps)
        self.factor = factor

    def __call__(self, step: tf.Tensor | int) -> tf.Tensor:
        stage = tf.cast(tf.floor(tf.cast(step, tf.float64) / self.steps), tf.float32)
        return tf.maximum(self.learning_rate * self.factor**stage, min(1e-5, self.learning_rate))

    def momentum(self, step: int) -> float:
        return min(0.99, 1 - 0.5 ** (step // float(self.steps.numpy()) + 1))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"factor": self.factor}


@keras.saving.register_keras_serializable("pointasnl_tf")
class CosineDecay(Schedule):
    """Half a cosine from `learning_rate` to a hundredth of it over `steps`.

    The momentum is 0.9. In the last 15% of a run the weights hardly move, so it rises to average more batches.
    """

    def __call__(self, step: tf.Tensor | int) -> tf.Tensor:
        done = tf.cast(tf.minimum(tf.cast(step, tf.float64) / self.steps, 1), tf.float32)
        return self.learning_rate * (0.01 + 0.99 * (1 + tf.cos(math.pi * done)) / 2)

    def momentum(self, step: int) -> float:
        steps = float(self.steps.numpy())
        batches = min(max(steps // 25, 10), 50) if step >= 0.85 * steps else 10
        return 1 - 1 / batches


class MomentumScheduler(keras.callbacks.Callback):
    """Makes every normalisation of the model follow a schedule's momentum. A task's `fit` adds one by itself."""

    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self.schedule = schedule
        self._momentum: float | None = None

    def on_train_begin(self, logs: dict | None = None) -> None:
        self._momentum = None

    def on_train_batch_begin(self, batch: int, logs: dict | None = None) -> None:
        momentum = self.schedule.momentum(int(self.model.optimizer.iterations.numpy()))
        if momentum != self._momentum:
            layers.set_momentum(self.model, momentum)
            self._momentum = momentum
