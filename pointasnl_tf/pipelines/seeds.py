"""Randomness as a stateless function of a seed and a sample number, so that a counter resumes it."""

import zlib

import tensorflow as tf


def seed_for(seed: int | tf.Tensor, number: int | tf.Tensor, purpose: str) -> tf.Tensor:
    """A seed for `tf.random.stateless_*`, independent of that of any other seed, sample number or purpose.

    Args:
        seed: The run's seed.
        number: The number of the sample or step.
        purpose: Any text that tells this random choice from others.
    """
    key = tf.bitwise.bitwise_xor(tf.cast(seed, tf.int64), zlib.crc32(purpose.encode()) << 31)
    return tf.stack([key, tf.cast(number, tf.int64)])


def permutation(size: int | tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """The int32 numbers below `size` in random order.

    Args:
        size: How many numbers.
        seed: From `seed_for`.
    """
    return tf.argsort(tf.random.stateless_uniform([size], seed))


def ordered_sample(size: tf.Tensor, count: int, seed: tf.Tensor) -> tf.Tensor:
    """`count` random int32 numbers below `size` in rising order, which start over if there are too few."""
    keys = tf.random.stateless_uniform([size], seed)
    highest = tf.raw_ops.NthElement(input=keys, n=tf.minimum(count, size) - 1)
    kept = tf.cast(tf.where(keys <= highest)[:, 0], tf.int32)
    return tf.gather(kept, tf.range(count) % size)


def shuffled_index(seed: int, number: tf.Tensor, size: int) -> tf.Tensor:
    """The item that a sample takes, if each pass over the items is in a new random order. It takes constant time.

    Args:
        seed: The run's seed.
        number: The sample's number.
        size: The number of items.
    """
    number = tf.cast(number, tf.int64)
    key = tf.random.stateless_uniform([3], seed_for(seed, number // size, "order"), 0, 2**31, tf.int64)
    # The op is no permutation if its last index is a power of two. Then add an item, and pass over it.
    last = tf.constant(size if (size - 1).bit_count() == 1 else size - 1, tf.int64)
    shuffled = tf.raw_ops.RandomIndexShuffle(index=tf.stack([number % size, last]), seed=key, max_index=last, rounds=8)
    return tf.where(shuffled[0] < size, shuffled[0], shuffled[1])
