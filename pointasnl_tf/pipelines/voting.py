"""Labelling a whole scene: cover it with crops, run a network on each, and pool the answers."""

import math
from collections.abc import Callable

import tensorflow as tf

from pointasnl_tf.pipelines.augmentation import rotation
from pointasnl_tf.pipelines.cover import Crops, cover
from pointasnl_tf.pipelines.cropping import Cropping
from pointasnl_tf.pipelines.encoding import Encoding
from pointasnl_tf.pipelines.scene import Scene

VOTING = ("mean", "majority", "most_confident")

_BATCH_POINTS = 32768
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))

# Told the share of the work that is done, it says whether to go on.
Progress = Callable[[tf.Tensor], tf.Tensor]


def vote_on_scene(
    scene: Scene,
    wanted: tf.Tensor,
    network: Callable[[tf.Tensor], tf.Tensor],
    num_classes: int,
    cropping: Cropping,
    encoding: Encoding,
    voting: str,
    num_votes: tf.Tensor | int,
    progress: Progress | None = None,
) -> tf.Tensor:
    """(scene rows, classes) probabilities, which are meaningful for the `wanted` rows.

    A vote is one cover of the scene. Each after the first has other crops, turned by another angle about z.
    `voting` pools a point's answers: their "mean", weighted towards each crop's centre; the "majority" of their
    labels; or each class's highest probability, so that the "most_confident" answer wins.
    """
    batch_size = math.ceil(_BATCH_POINTS / cropping.num_points)

    def run_vote(vote: tf.Tensor, totals: tf.Tensor, go_on: tf.Tensor) -> tuple:
        with tf.device("CPU"):
            crops = cover(scene.index, cropping, wanted, vote)
        count = tf.shape(crops.rows)[0]
        turn = rotation(tf.cast(vote, tf.float32) * _GOLDEN_ANGLE, axis=2)

        def run_batch(start: tf.Tensor, totals: tf.Tensor, go_on: tf.Tensor) -> tuple:
            end = tf.minimum(start + batch_size, count)
            rows, weights, centers = Crops(*(values[start:end] for values in crops))
            positions = encoding.positions(scene.index.at(rows), centers) @ turn
            logits = network(encoding.inputs(positions, scene.take(scene.features, rows)))
            totals = _pool(totals, rows, tf.cast(logits, tf.float32), weights, voting)
            if progress:
                with tf.control_dependencies([totals]):
                    go_on = progress((tf.cast(vote, tf.float64) + end / count) / tf.cast(num_votes, tf.float64))
            return end, totals, go_on

        state = (0, totals, go_on)
        state = tf.while_loop(lambda start, _, go_on: go_on & (start < count), run_batch, state, parallel_iterations=1)
        return vote + 1, *state[1:]

    state = (0, tf.zeros([scene.index.size, num_classes]), True)
    state = tf.while_loop(lambda vote, _, go_on: go_on & (vote < num_votes), run_vote, state, parallel_iterations=1)
    return state[1] / tf.maximum(tf.reduce_sum(state[1], axis=1, keepdims=True), 1e-30)


def _pool(totals: tf.Tensor, rows: tf.Tensor, logits: tf.Tensor, weights: tf.Tensor, voting: str) -> tf.Tensor:
    """Updates `totals` in place, as long as nothing else holds it."""
    answers = tf.nn.softmax(logits)
    if voting == "majority":  # The probabilities only break ties.
        answers = tf.one_hot(tf.argmax(logits, axis=-1), logits.shape[-1]) + 1e-3 * answers
    if voting == "most_confident":
        return tf.tensor_scatter_nd_max(totals, rows[..., None], answers * tf.sign(weights)[..., None])
    return tf.tensor_scatter_nd_add(totals, rows[..., None], answers * weights[..., None])
