"""The endless, numbered stream of training samples."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf


@dataclasses.dataclass(frozen=True)
class SampleStream:
    """Training samples as a function of their number.

    Attributes:
        epoch_size: How many samples make an epoch.
        samples: Maps a dataset of int64 sample numbers to a dataset of (inputs, labels), one for each and in order.
    """

    epoch_size: int
    samples: Callable[[tf.data.Dataset], tf.data.Dataset]

    def map(self, function: Callable) -> "SampleStream":
        return SampleStream(self.epoch_size, lambda numbers: self.samples(numbers).map(function))

    def batches(self, batch_size: int, start: int = 0, stride: int = 1) -> tf.data.Dataset:
        """Endless full batches of the samples start, start + stride, ..."""
        numbers = tf.data.Dataset.counter(start, stride)
        return self.samples(numbers).batch(batch_size, drop_remainder=True).prefetch(2)
