"""Shapes with an answer for every point. A network sees an even sample of a shape at a time."""

from collections.abc import Callable

import tensorflow as tf

from pointasnl_tf.ops.pieces import clouds_per_batch
from pointasnl_tf.pipelines.augmentation import into_unit_ball
from pointasnl_tf.pipelines.seeds import permutation, seed_for


def whole_shape(points: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
    """float32 (N, 3 + C) rows in the unit ball, from finite float64 (N, 3) points and their features."""
    features = tf.where(tf.math.is_finite(features), features, 0.0)
    return tf.concat([tf.cast(into_unit_ball(points), tf.float32), features], axis=1)


def deal(size: tf.Tensor, num_points: int, seed: tf.Tensor) -> tf.Tensor:
    """Deals `size` rows out at random into (samples, num_points). Repeats of the first rows fill the last sample."""
    count = (size + num_points - 1) // num_points
    return tf.reshape(tf.gather(permutation(size, seed), tf.range(count * num_points) % size), [-1, num_points])


def vote_on_shape(
    shape: tf.Tensor, answer: Callable[[tf.Tensor], tf.Tensor], num_classes: int, num_points: int, num_votes: int
) -> tf.Tensor:
    """(N, classes), the mean of `num_votes` answers for each row of a `whole_shape`.

    Each vote deals the rows out anew, and each after the first has its own scale.

    Args:
        answer: Maps (samples, num_points, 3 + C) to probabilities.
    """
    size, batch_size = tf.shape(shape)[0], clouds_per_batch(num_points)

    def run_vote(vote: tf.Tensor, totals: tf.Tensor) -> tuple:
        scale = tf.where(vote > 0, tf.random.stateless_uniform([], seed_for(0, vote, "vote scale"), 0.8, 1.25), 1.0)
        view = tf.concat([shape[:, :3] * scale, shape[:, 3:]], axis=1)
        samples = deal(size, num_points, seed_for(0, vote, "vote order"))
        count = (tf.shape(samples)[0] + batch_size - 1) // batch_size

        def run_batch(number: tf.Tensor, answers: tf.TensorArray) -> tuple:
            rows = samples[number * batch_size : (number + 1) * batch_size]
            return number + 1, answers.write(number, tf.reshape(answer(tf.gather(view, rows)), [-1, num_classes]))

        answers = tf.TensorArray(tf.float32, count, infer_shape=False, element_shape=[None, num_classes])
        answers = tf.while_loop(lambda number, _: number < count, run_batch, (0, answers), parallel_iterations=1)[1]
        places = tf.math.invert_permutation(tf.reshape(samples, [-1])[:size])
        return vote + 1, totals + tf.gather(answers.concat(), places)

    state = (0, tf.zeros([size, num_classes]))
    shapes = (tf.TensorShape([]), tf.TensorShape([None, num_classes]))
    return (
        tf.while_loop(lambda vote, _: vote < num_votes, run_vote, state, shapes, parallel_iterations=1)[1] / num_votes
    )
