"""What it takes for Keras's `fit`, losses and metrics to work on a label for each point, some of them missing."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pointasnl_tf import training
from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines import SampleStream
from pointasnl_tf.tasks.class_table import ClassTable

_RATE_SETTERS = (keras.callbacks.ReduceLROnPlateau, keras.callbacks.LearningRateScheduler)


@dataclasses.dataclass(frozen=True)
class Origin:
    """What training batches were made from, so that `fit` can go on with new samples and share them among replicas."""

    stream: SampleStream
    batch_size: int
    start: int


def is_raw_data(x: Any) -> bool:
    """Whether `x` is what `Task.dataset` takes, and not yet batches or arrays."""
    if not isinstance(x, Sequence) or not len(x):
        return False
    return isinstance(x[0], PointCloud | str | os.PathLike | tuple)


def class_weigher(class_weight: Mapping[int | str, float], classes: ClassTable) -> Callable:
    """Adds a weight for each label to (inputs, labels). Keras would take a row of labels for one-hot."""
    weights = np.ones(len(classes), np.float32)
    for key, weight in class_weight.items():
        if key not in classes.names and key not in range(len(classes)):
            known = ", ".join(f"{index} or {name!r}" for index, name in enumerate(classes.names))
            raise InputError(f"class_weight has the key {key!r}. It takes the batches' labels or their names: {known}.")
        weights[classes.names.index(key) if isinstance(key, str) else key] = weight

    @tf.autograph.experimental.do_not_convert
    def weigh(inputs: Any, labels: Any) -> tuple:
        return inputs, labels, tf.gather(weights, tf.maximum(tf.cast(labels, tf.int32), 0))

    return weigh


def without_unlabeled(labels: tf.Tensor, sample_weight: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
    """Labels that a stock loss accepts, and weights under which its mean is over the labelled points alone."""
    is_labeled = tf.cast(labels >= 0, tf.float32)
    weights = is_labeled / tf.maximum(tf.reduce_mean(is_labeled), 1e-12)
    if sample_weight is not None:
        weights = tf.transpose(tf.transpose(weights) * tf.transpose(tf.cast(sample_weight, tf.float32)))
    return tf.maximum(labels, 0), weights


def fit_schedule(
    schedule: training.Schedule, callbacks: Sequence, steps_done: int, steps_per_epoch: int | None, epochs: range
) -> None:
    """Lays a cosine over this call's `epochs` and those before its `initial_epoch`, unless a callback sets the rate."""
    if any(isinstance(callback, _RATE_SETTERS) for callback in callbacks) and not schedule.is_held:
        schedule.hold(schedule.learning_rate)
    if isinstance(schedule, training.CosineDecay) and not schedule.is_held:
        if not steps_per_epoch or steps_per_epoch < 0:
            raise InputError("The cosine schedule must know the length of the run: pass steps_per_epoch.")
        schedule.start.assign(max(steps_done - steps_per_epoch * epochs.start, 0))
        schedule.steps.assign(steps_done + max(steps_per_epoch * len(epochs), 1))
