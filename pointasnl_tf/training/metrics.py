"""The scores of `scores.py` as a Keras metric."""

from typing import Any

import keras
import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.internals import mark_higher_as_better


@keras.saving.register_keras_serializable("pointasnl_tf")
class ConfusionScore(keras.metrics.Metric):
    """A Keras metric of logits (..., classes) against class indices (...).

    Negative labels and those with a sample weight of 0 are left out; all others count once.

    Args:
        num_classes: The number of logits.
        name: "accuracy", "mean_class_accuracy" or "mean_iou".
    """

    NAMES = ("accuracy", "mean_class_accuracy", "mean_iou")

    def __init__(self, num_classes: int, name: str = "mean_iou") -> None:
        if name not in self.NAMES:
            raise InputError(f"name must be one of {', '.join(self.NAMES)}, not {name!r}.")
        super().__init__(name=name)
        mark_higher_as_better(self)
        self.num_classes = num_classes
        # float32 would stop counting at 2**24 points.
        self.confusion = self.add_variable((num_classes, num_classes), "zeros", dtype="float64", name="confusion")

    def update_state(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> None:
        predicted = tf.argmax(y_pred, axis=-1, output_type=tf.int32)
        truth = tf.reshape(tf.cast(y_true, tf.int32), tf.shape(predicted))
        if sample_weight is not None:
            truth = tf.transpose(tf.where(tf.transpose(sample_weight) != 0, tf.transpose(truth), -1))
        pairs = truth * self.num_classes + predicted  # Negative for a negative label, which the sum drops.
        counts = tf.math.unsorted_segment_sum(tf.ones_like(pairs), pairs, self.num_classes**2)
        self.confusion.assign_add(tf.cast(tf.reshape(counts, self.confusion.shape), tf.float64))

    def result(self) -> tf.Tensor:
        confusion = tf.convert_to_tensor(self.confusion)
        hits, support = tf.linalg.diag_part(confusion), tf.reduce_sum(confusion, axis=1)
        share = tf.math.divide_no_nan
        if self.name == "accuracy":
            return share(tf.reduce_sum(hits), tf.reduce_sum(support))
        whole = support + tf.reduce_sum(confusion, axis=0) - hits if self.name == "mean_iou" else support
        return share(tf.reduce_sum(share(hits, whole)), tf.reduce_sum(tf.sign(support)))

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "num_classes": self.num_classes}
