"""Labelling a scene in large tiles with a margin, for a network that sees only each point's surroundings."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from pointasnl_tf.ops.cells import pick
from pointasnl_tf.pipelines.encoding import Encoding
from pointasnl_tf.pipelines.scene import Scene
from pointasnl_tf.pipelines.voting import Answers, count_to, list_after, tally, wanted_mask

MAX_TILE_ROWS = 2**20  # With its margin. The network takes about 1 kB for each.

# The eight ways to turn and mirror a square. They keep a grid where it is, whatever the scene's origin.
_SYMMETRIES = [
    [[a, b, 0], [-b * mirror, a * mirror, 0], [0, 0, 1]]
    for mirror in (1, -1)
    for a, b in ((1, 0), (0, 1), (-1, 0), (0, -1))
]
_GRID_STEP = (0.2170, 0.1390, 0.0973)  # In the network's units: each vote has its grids elsewhere.


@dataclasses.dataclass(frozen=True)
class TileLabeler:
    """Halves a scene until each tile is small enough, and shows the network a whole tile at once.

    Attributes:
        network, voting, progress: As for a `Voter`. Each vote after the first turns or mirrors the tile.
        margin: The context around a tile, in metres.
    """

    network: Callable[[tf.Tensor], tf.Tensor]
    num_classes: int
    margin: float
    encoding: Encoding
    voting: str
    progress: Callable[[tf.Tensor], tf.Tensor] | None = None

    def __call__(
        self, scene: Scene, rows: tf.Tensor, num_votes: tf.Tensor | int, with_probabilities: tf.Tensor | bool
    ) -> Answers:
        """Labels these `rows` of the scene. Its other rows are only context."""
        is_wanted = wanted_mask(rows, scene.index.size)
        with tf.device("CPU"):
            tiles, masks = self._tiles(scene.index.points, is_wanted)
        count, width = tiles.size(), self.num_classes * tf.cast(with_probabilities, tf.int32)

        def run_tile(number: tf.Tensor, go_on: tf.Tensor, state: tuple[tf.TensorArray, Answers]) -> tuple:
            tile, (shown, found) = tiles.read(number), state
            tallies = self._tallies(scene.index.at(tile), scene.take(scene.features, tile), num_votes)
            if self.progress:
                with tf.control_dependencies([tallies]):
                    go_on = self.progress((number + 1) / count)
            answers = zip(found, Answers.of(tallies, width), strict=True)
            found = Answers(*(array.write(number + 1, values) for array, values in answers))
            return number + 1, go_on, (shown.write(number + 1, tf.where(masks.read(number), tile, -1)), found)

        _, _, (shown, found) = count_to(count, run_tile, (list_after(tf.constant([-1])), Answers.lists(width)))
        shown = shown.concat() + 1
        places = tf.math.unsorted_segment_max(tf.range(tf.size(shown)) * tf.sign(shown), shown, scene.index.size + 1)
        places = pick(tf.nn.relu(places), rows + 1)
        indices, confidence, probabilities = (array.concat() for array in found)
        return Answers(pick(indices, places), pick(confidence, places), tf.gather(probabilities, places))

    def _tallies(self, points: tf.Tensor, features: tf.Tensor, num_votes: tf.Tensor | int) -> tf.Tensor:
        inputs = self.encoding.inputs(points, features)

        def run_vote(vote: tf.Tensor, tallies: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            turned = tf.cond(vote > 0, lambda: _turned(inputs, vote), lambda: inputs)
            answers = tally(tf.cast(tf.squeeze(self.network(turned[None]), 0), tf.float32), self.voting)
            pool = tf.maximum if self.voting == "most_confident" else tf.add
            return vote + 1, tf.cond(vote > 0, lambda: pool(tallies, answers), lambda: answers)

        state, shapes = (
            (0, tf.zeros([0, self.num_classes])),
            (tf.TensorShape([]), tf.TensorShape([None, self.num_classes])),
        )
        return tf.while_loop(lambda vote, _: vote < num_votes, run_vote, state, shapes, parallel_iterations=1)[1]

    def _tiles(self, points: tf.Tensor, is_wanted: tf.Tensor) -> tuple[tf.TensorArray, tf.TensorArray]:
        """Each tile's rows, and a mask of those that it answers for."""
        axes = tf.unstack(points, num=3, axis=1)[:2]

        def visit(depth: tf.Tensor, waiting: tuple, done: tuple) -> tuple:
            rows, mask = (array.read(depth - 1) for array in waiting)
            x, y = (pick(values, rows) for values in axes)
            (left, right), (bottom, top) = _bounds(x, mask), _bounds(y, mask)
            is_near = (x >= left - self.margin) & (x <= right + self.margin)
            is_near &= (y >= bottom - self.margin) & (y <= top + self.margin)
            near = tf.cast(tf.where(is_near)[:, 0], tf.int32)
            rows, mask = pick(rows, near), tf.gather(mask, near)

            def halve() -> tuple:
                offsets = tf.cond(right - left > top - bottom, lambda: x - left, lambda: y - bottom)
                is_first = pick(offsets, near) <= length / 2
                halves = _write(_write(waiting, depth - 1, rows, mask & ~is_first), depth, rows, mask & is_first)
                return depth + 1, halves, done

            length = tf.maximum(right - left, top - bottom)
            is_large = (tf.size(rows) > MAX_TILE_ROWS) & (length > self.margin)
            return tf.cond(is_large, halve, lambda: (depth - 1, waiting, _write(done, done[0].size(), rows, mask)))

        waiting = _write(_tile_lists(), 0, tf.range(tf.size(is_wanted)), is_wanted)
        state = (tf.cast(tf.reduce_any(is_wanted), tf.int32), waiting, _tile_lists())
        return tf.while_loop(lambda depth, *_: depth > 0, visit, state, parallel_iterations=1)[2]


def _turned(inputs: tf.Tensor, vote: tf.Tensor) -> tf.Tensor:
    symmetry = tf.gather(tf.constant(_SYMMETRIES, tf.float32), vote % len(_SYMMETRIES))
    points = tf.reduce_sum(inputs[:, :3, None] * symmetry, axis=1)  # A GPU's matrix product would round them.
    return tf.concat([points + tf.cast(vote, tf.float32) * _GRID_STEP, inputs[:, 3:]], axis=1)


def _bounds(values: tf.Tensor, mask: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.reduce_min(tf.where(mask, values, tf.float32.max)), tf.reduce_max(tf.where(mask, values, tf.float32.min))


def _tile_lists() -> tuple[tf.TensorArray, ...]:
    options = {"dynamic_size": True, "clear_after_read": False, "infer_shape": False, "element_shape": [None]}
    return tuple(tf.TensorArray(dtype, 0, **options) for dtype in (tf.int32, tf.bool))


def _write(lists: tuple, place: tf.Tensor | int, rows: tf.Tensor, mask: tf.Tensor) -> tuple:
    return lists[0].write(place, rows), lists[1].write(place, mask)
