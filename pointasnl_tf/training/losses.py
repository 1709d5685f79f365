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

    The label -2 - s says that the class is one of `label_sets[s]`. Its loss is -log of their summed probability, and
    its weight the least of theirs.

    Args:
        class_weights: The weight of each class. By default all are 1.
        label_smoothing: The share of a label's probability that is spread over all classes.
        name: As in Keras.
        label_sets: For each set, the indices of the classes that it allows.
    """

    def __init__(
        self,
        class_weights: Sequence[float] | None = None,
        label_smoothing: float = 0.0,
        name: str = "cross_entropy",
        label_sets: Sequence[Sequence[int]] = (),
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self.class_weights = None if class_weights is None else [float(weight) for weight in class_weights]
        self.label_smoothing = label_smoothing
        self.label_sets = [list(map(int, members)) for members in label_sets]

    def __call__(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> tf.Tensor:
        logits = tf.cast(y_pred, tf.float32)
        labels = tf.reshape(tf.cast(y_true, tf.int32), tf.shape(logits)[:-1])
        weights = tf.cast(labels >= 0, tf.float32)
        classes = tf.maximum(labels, 0)
        if self.class_weights is not None:
            weights *= tf.gather(self.class_weights, classes)
        losses = self.call(classes, logits)
        if self.label_sets:
            set_losses, set_weights = self._of_sets(tf.maximum(-2 - labels, 0), logits)
            losses, weights = tf.where(labels < -1, set_losses, losses), tf.where(labels < -1, set_weights, weights)
        if sample_weight is not None:
            sample_weight = tf.cast(sample_weight, tf.float32)
            per_cloud = sample_weight.shape.rank == 1 and logits.shape.rank == 3
            weights *= sample_weight[:, None] if per_cloud else sample_weight
        count = tf.math.count_nonzero(weights, dtype=tf.float32)
        if replica := tf.distribute.get_replica_context():
            count = replica.all_reduce("sum", count)
        return tf.reduce_sum(weights * losses) / tf.maximum(count, 1)

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        if not self.label_smoothing:
            return tf.nn.sparse_softmax_cross_entropy_with_logits(y_true, y_pred)
        num_classes = y_pred.shape[-1]
        low = self.label_smoothing / num_classes
        targets = tf.one_hot(y_true, num_classes, on_value=1 - self.label_smoothing + low, off_value=low)
        return tf.nn.softmax_cross_entropy_with_logits(targets, y_pred)

    def _of_sets(self, numbers: tf.Tensor, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        is_allowed = np.array([np.isin(np.arange(logits.shape[-1]), members) for members in self.label_sets])
        weights = np.where(is_allowed, self.class_weights or 1.0, np.inf).min(axis=1).astype(np.float32)
        allowed_logits = logits + tf.gather(np.where(is_allowed, 0, -1e9).astype(np.float32), numbers)
        likeliest = tf.argmax(allowed_logits, axis=-1, output_type=tf.int32)
        # p(set) = p(class) / p(class | set) for any class of the set, and both are fused ops.
        of_all, of_set = (
            tf.nn.sparse_softmax_cross_entropy_with_logits(likeliest, each) for each in (logits, allowed_logits)
        )
        return of_all - of_set, tf.gather(weights, numbers)

    def get_config(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("name", "class_weights", "label_smoothing", "label_sets")}


def class_weights(counts: Sequence[int] | np.ndarray) -> tuple[float, ...]:
    """The original code's class weights, (largest count / the class's count) ** (1/3).

    Args:
        counts: The number of points in each class. A class that has none weighs 1.
    """
    return tuple(float(max(counts) / count) ** (1 / 3) if count else 1.0 for count in counts)
