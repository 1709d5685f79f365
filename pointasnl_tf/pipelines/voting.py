"""Labelling a whole scene: cover it with crops, run a network on each, and pool the answers."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple, Self

import tensorflow as tf

from pointasnl_tf.ops import precision
from pointasnl_tf.ops.pieces import clouds_per_batch
from pointasnl_tf.pipelines.augmentation import rotation
from pointasnl_tf.pipelines.cover import Wanted, cover
from pointasnl_tf.pipelines.cropping import Cropping
from pointasnl_tf.pipelines.encoding import Encoding
from pointasnl_tf.pipelines.scene import Scene

PART_ROWS = 3_000_000  # A larger scene is voted on in parts, each seeing its neighbours, which bounds the tallies.
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


class Answers(NamedTuple):
    """One entry for each row; -1 and zeros for row -1."""

    indices: tf.Tensor
    confidence: tf.Tensor
    probabilities: tf.Tensor  # With no columns unless they were asked for.

    @classmethod
    def of(cls, tallies: tf.Tensor, width: tf.Tensor) -> Self:
        """From (N, classes) pooled answers, with `width` probabilities: all or none."""
        sums = tf.maximum(tf.reduce_sum(tallies, axis=1), 1e-30)
        best = tf.argmax(tallies, axis=1, output_type=tf.int32)
        return cls(best, tf.reduce_max(tallies, axis=1) / sums, tallies[:, :width] / sums[:, None])

    @classmethod
    def lists(cls, width: tf.Tensor) -> Self:
        """Lists to collect answers in, which begin with that for row -1."""
        return cls(*map(list_after, (tf.constant([-1]), tf.zeros([1]), tf.zeros([1, width]))))


@dataclasses.dataclass(frozen=True)
class Voter:
    """A vote is one cover of a scene. Each after the first has other crops, turned by another angle about z.

    Attributes:
        network: Maps a batch of encoded crops to logits.
        voting: How a point's answers are pooled: their "mean", weighted towards each crop's centre; the "majority" of
            their labels; or each class's highest probability, so that the "most_confident" answer wins.
        progress: Is told the share of the work that is done, and says whether to go on.
    """

    network: Callable[[tf.Tensor], tf.Tensor]
    num_classes: int
    cropping: Cropping
    encoding: Encoding
    voting: str
    progress: Callable[[tf.Tensor], tf.Tensor] | None = None

    def __call__(
        self, scene: Scene, rows: tf.Tensor, num_votes: tf.Tensor | int, with_probabilities: tf.Tensor | bool
    ) -> Answers:
        """Labels these `rows` of the scene. Its other rows are only context."""
        size = scene.index.size
        mask = wanted_mask(rows, size)
        num_parts = (size + PART_ROWS - 1) // PART_ROWS
        part_size = size // tf.maximum(num_parts, 1) + 1
        width = self.num_classes * tf.cast(with_probabilities, tf.int32)

        def run_part(part: tf.Tensor, go_on: tf.Tensor, found: Answers) -> tuple:
            wanted = Wanted.of(mask[part * part_size : (part + 1) * part_size], part * part_size)

            def run_vote(vote: tf.Tensor, go_on: tf.Tensor, tallies: tf.Tensor) -> tuple:
                span = (part * num_votes + vote + tf.constant([0, 1])) / (num_parts * num_votes)
                return vote + 1, *self._vote(scene, wanted, vote, tallies, span)

            tallies = tf.raw_ops.Empty(shape=[tf.size(wanted.mask), self.num_classes], dtype=tf.float32, init=True)
            _, go_on, tallies = count_to(num_votes, run_vote, tallies)
            answers = Answers.of(tallies, width)
            lists = (array.write(part + 1, values[:-1]) for array, values in zip(found, answers, strict=True))
            return part + 1, go_on, Answers(*lists)

        _, go_on, found = count_to(num_parts, run_part, Answers.lists(width))
        rows = tf.where(go_on, rows + 1, 0)
        return Answers(*(tf.gather(array.concat(), rows) for array in found))

    def _vote(
        self, scene: Scene, wanted: Wanted, vote: tf.Tensor, tallies: tf.Tensor, span: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Adds one vote to the tallies, as the progress goes through a `span`. Returns whether to go on, and them."""
        with tf.device("CPU"):
            crops = cover(scene.index, self.cropping, wanted, vote)
        count, batch_size = crops.rows.size(), clouds_per_batch(self.cropping.num_points)
        turn = rotation(tf.cast(vote, tf.float32) * _GOLDEN_ANGLE, axis=2)

        def run_batch(start: tf.Tensor, go_on: tf.Tensor, tallies: tf.Tensor) -> tuple:
            end = tf.minimum(start + batch_size, count)
            rows, weights, centers = (array.gather(tf.range(start, end)) for array in crops)
            with precision.use("exact"):
                positions = precision.matmul(self.encoding.positions(scene.index.at(rows), centers), turn)
            logits = self.network(self.encoding.inputs(positions, scene.take(scene.features, rows)))
            tallies = self._pool(tallies, wanted.slots(rows), tf.cast(logits, tf.float32), weights)
            if self.progress:
                with tf.control_dependencies([tallies]):
                    go_on = self.progress(span[0] + (span[1] - span[0]) * (end / count))
            return end, go_on, tallies

        return count_to(count, run_batch, tallies)[1:]

    def _pool(self, tallies: tf.Tensor, slots: tf.Tensor, logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """Updates the tallies in place. A scatter would copy all of them for every batch."""
        answers, weights = tally(tf.reshape(logits, [-1, self.num_classes]), self.voting), tf.reshape(weights, [-1, 1])
        slots, groups = tf.unique(tf.reshape(slots, [-1]))
        before = tf.gather(tallies, slots)
        if self.voting == "most_confident":
            after = tf.maximum(before, tf.math.unsorted_segment_max(answers * tf.sign(weights), groups, tf.size(slots)))
        else:
            after = before + tf.math.unsorted_segment_sum(answers * weights, groups, tf.size(slots))
        return tf.raw_ops.InplaceUpdate(x=tallies, i=slots, v=after)


def wanted_mask(rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.math.unsorted_segment_max(tf.ones_like(rows), rows, size) > 0


def tally(logits: tf.Tensor, voting: str) -> tf.Tensor:
    """What (N, classes) logits add to a vote."""
    by_class = tf.transpose(logits)  # A softmax along a short last axis is several times slower.
    powers = tf.exp(by_class - tf.reduce_max(by_class, axis=0))
    probabilities = tf.transpose(powers / tf.reduce_sum(powers, axis=0))
    if voting == "majority":  # The probabilities only break ties.
        return tf.one_hot(tf.argmax(logits, axis=1), logits.shape[1]) + 1e-3 * probabilities
    return probabilities


def count_to(end: tf.Tensor | int, body: Callable, state: tf.Tensor | tuple) -> tuple:
    """Runs `body` on (a counter, whether to go on, the state), one turn after the other."""
    return tf.while_loop(lambda at, go_on, _: go_on & (at < end), body, (0, True, state), parallel_iterations=1)


def list_after(first: tf.Tensor) -> tf.TensorArray:
    shape = [None] * first.shape.rank
    return tf.TensorArray(first.dtype, 1, dynamic_size=True, infer_shape=False, element_shape=shape).write(0, first)
