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

    def map(self, function: Callable) -> SampleStream:
        return SampleStream(self.epoch_size, lambda numbers: self.samples(numbers).map(function))

    def mixed_with(self, other: SampleStream, period: int) -> SampleStream:
        """A stream in which one sample in each `period` is the `other`'s."""

        def samples(numbers: tf.data.Dataset) -> tf.data.Dataset:
            parts = [
                self.samples(numbers.filter(as_written(lambda number: number % period > 0))),
                other.samples(numbers.filter(as_written(lambda number: number % period == 0))),
            ]
            choices = numbers.map(as_written(lambda number: tf.cast(number % period == 0, tf.int64)))
            return tf.data.Dataset.choose_from_datasets(parts, choices)

        as_written = tf.autograph.experimental.do_not_convert
        return SampleStream(self.epoch_size, samples)

    def batches(self, batch_size: int, start: int = 0, stride: int = 1) -> tf.data.Dataset:
        """Endless full batches of the samples start, start + stride, ..."""
        numbers = tf.data.Dataset.counter(start, stride)
        return self.samples(numbers).batch(batch_size, drop_remainder=True).prefetch(2)
