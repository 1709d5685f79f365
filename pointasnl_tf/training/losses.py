"""The cross-entropy of shapes and of points."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf


@keras.saving.register_keras_serializable("pointasnl_tf")
class CrossEntropy(keras.losses.Loss):
    """Weighted cross-entropy of logits (..., classes) against class indices (...).

        loss = sum(weight * cross_entropy) / count(weight != 0), or 0 if no weight is left

    A weight is the class's weight times the sample weight, and 0 for a negative label. Under `tf.distribute` the
    count is taken over all replicas, so that their losses add up to that of one device.
    """

    def __init__(
        self, class_weights: Sequence[float] | None = None, label_smoothing: float = 0.0, name: str = "cross_entropy"
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self.class_weights = None if class_weights is None else [float(weight) for weight in class_weights]
        self.label_smoothing = label_smoothing

    def __call__(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> tf.Tensor:
        logits = tf.cast(y_pred, tf.float32)
        labels = tf.reshape(tf.cast(y_true, tf.int32), tf.shape(logits)[:-1])
        weights = tf.cast(labels >= 0, tf.float32)
        labels = tf.maximum(labels, 0)
        if self.class_weights is not None:
            weights *= tf.gather(self.class_weights, labels)
        if sample_weight is not None:
            sample_weight = tf.cast(sample_weight, tf.float32)
            per_cloud = sample_weight.shape.rank == 1 and logits.shape.rank == 3
            weights *= sample_weight[:, None] if per_cloud else sample_weight
        count = tf.math.count_nonzero(weights, dtype=tf.float32)
        if replica := tf.distribute.get_replica_context():
            count = replica.all_reduce("sum", count)
        return tf.reduce_sum(weights * self.call(labels, logits)) / tf.maximum(count, 1)

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        if not self.label_smoothing:
            return tf.nn.sparse_softmax_cross_entropy_with_logits(y_true, y_pred)
        num_classes = y_pred.shape[-1]
        low = self.label_smoothing / num_classes
        targets = tf.one_hot(y_true, num_classes, on_value=1 - self.label_smoothing + low, off_value=low)
        return tf.nn.softmax_cross_entropy_with_logits(targets, y_pred)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "class_weights": self.class_weights, "label_smoothing": self.label_smoothing}


def class_weights(counts: Sequence[int] | np.ndarray) -> tuple[float, ...]:
    """The release's weights, (largest count / the class's count) ** (1/3). A class that never occurs weighs 1."""
    return tuple(float(max(counts) / count) ** (1 / 3) if count else 1.0 for count in counts)
