"""Schedules of the learning rate and of the normalisation momentum, as functions of the step number."""

import math
from typing import Any

import keras
import tensorflow as tf

from pointasnl_tf import layers


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """A learning rate and a normalisation momentum for each step.

    Args:
        learning_rate: The first rate.
        steps: The time scale. It is a variable, so that a run can fit it to its length after the step was traced.
        held_rate: A rate that replaces the schedule's, as a callback may ask. A negative one does not.
    """

    def __init__(self, learning_rate: float, steps: float, held_rate: float = -1.0) -> None:
        self.learning_rate = learning_rate
        self.initial_steps = steps
        self.steps = tf.Variable(steps, dtype=tf.float64, trainable=False)
        self.held_rate = tf.Variable(held_rate, dtype=tf.float32, trainable=False)  # Negative while there is none.

    def __call__(self, step: tf.Tensor | int) -> tf.Tensor:
        return tf.where(self.held_rate < 0, self.rate(step), self.held_rate)

    def rate(self, step: tf.Tensor | int) -> tf.Tensor:
        raise NotImplementedError

    def momentum(self, step: int) -> float:
        raise NotImplementedError

    def hold(self, rate: float) -> None:
        """Makes this the rate of every step from now on."""
        self.held_rate.assign(float(rate))

    @property
    def is_held(self) -> bool:
        return bool(self.held_rate >= 0)

    def get_config(self) -> dict[str, Any]:
        steps, held_rate = float(self.steps.numpy()), float(self.held_rate.numpy())
        return {"learning_rate": self.learning_rate, "steps": steps, "held_rate": held_rate}


@keras.saving.register_keras_serializable("pointasnl_tf")
class StepDecay(Schedule):
    """The original code's staircase. With s = step // steps:

        rate = max(learning_rate * factor ** s, 1e-5)
        momentum = min(0.99, 1 - 0.5 ** (s + 1))

    Args:
        learning_rate: The first rate.
        steps: The length of a stair.
        factor: What each stair multiplies the rate by.
        held_rate: As for `Schedule`.
    """

    def __init__(self, learning_rate: float, steps: float, factor: float, held_rate: float = -1.0) -> None:
        super().__init__(learning_rate, steps, held_rate)
        self.factor = factor

    def rate(self, step: tf.Tensor | int) -> tf.Tensor:
        stage = tf.cast(tf.floor(tf.cast(step, tf.float64) / self.steps), tf.float32)
        return tf.maximum(self.learning_rate * self.factor**stage, min(1e-5, self.learning_rate))

    def momentum(self, step: int) -> float:
        return min(0.99, 1 - 0.5 ** (step // float(self.steps.numpy()) + 1))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"factor": self.factor}


@keras.saving.register_keras_serializable("pointasnl_tf")
class CosineDecay(Schedule):
    """Half a cosine, from a rate down to a hundredth of it.

    The normalisation momentum is 0.9. In the last 15% of a run the weights hardly move, so it rises to average more
    batches.

    Args:
        learning_rate: The first rate.
        steps: The step at which the cosine ends.
        start: The step at which it begins.
        held_rate: As for `Schedule`.
    """

    def __init__(self, learning_rate: float, steps: float, start: float = 0.0, held_rate: float = -1.0) -> None:
        super().__init__(learning_rate, steps, held_rate)
        self.start = tf.Variable(start, dtype=tf.float64, trainable=False)

    def rate(self, step: tf.Tensor | int) -> tf.Tensor:
        done = tf.cast(tf.minimum((tf.cast(step, tf.float64) - self.start) / (self.steps - self.start), 1), tf.float32)
        return self.learning_rate * (0.01 + 0.99 * (1 + tf.cos(math.pi * done)) / 2)

    def momentum(self, step: int) -> float:
        start = float(self.start.numpy())
        length = float(self.steps.numpy()) - start
        batches = min(max(length // 25, 10), 50) if step - start >= 0.85 * length else 10
        return 1 - 1 / batches

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"start": float(self.start.numpy())}


class MomentumScheduler(keras.callbacks.Callback):
    """Makes every normalisation of the model follow a schedule's momentum. A task's `fit` adds one by itself.

    Args:
        schedule: Gives the momentum of each step.
    """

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
