"""From a whole shape to the network's input, and its augmentation. A shape's rows are x, y, z and its features."""

import dataclasses

import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.pipelines.augmentation import into_unit_ball, random_turn, rotation
from pointasnl_tf.pipelines.seeds import permutation, seed_for

_GOLDEN_RATIO = 0.6180339887498949


def fit_shape(points: tf.Tensor, features: tf.Tensor, num_points: int, farthest: bool = False) -> tf.Tensor:
    """Takes `num_points` of a shape's finite points, and brings them into the unit ball.

    Args:
        points: float64 (N, 3), at least one of them finite.
        features: float32 (N, C). What is not finite counts as 0.
        farthest: Choose by farthest point sampling, not evenly over the rows.

    Returns:
        float32 (num_points, 3 + C)
    """
    rows = tf.where(tf.reduce_all(tf.math.is_finite(points), axis=1))[:, 0]
    if farthest:
        local = tf.cast(into_unit_ball(tf.gather(points, rows)), tf.float32)
        rows = tf.gather(rows, ops.farthest_point_sample(local[None], num_points)[0])
    else:
        rows = tf.gather(rows, _spread(tf.size(rows, tf.int64), num_points))
    points, features = tf.cast(into_unit_ball(tf.gather(points, rows)), tf.float32), tf.gather(features, rows)
    return tf.concat([points, tf.where(tf.math.is_finite(features), features, 0.0)], axis=1)


def _spread(size: tf.Tensor, count: int) -> tf.Tensor:
    """One index from each of `count` equal runs of `size` rows, at places that no scan pattern repeats."""
    edges = tf.range(count + 1, dtype=tf.int64) * size // count
    within = tf.range(count, dtype=tf.float64) * _GOLDEN_RATIO % 1
    return edges[:-1] + tf.cast(within * tf.cast(edges[1:] - edges[:-1], tf.float64), tf.int64)


@dataclasses.dataclass(frozen=True)
class ShapeAugmentation:
    """Scales by U(0.8, 1.25), shifts by U(-0.1, 0.1) on each axis, and shuffles.

    Attributes:
        turn_axis: The axis of a full turn, which small tilts follow, or None for neither.
        stretch: Scale each axis on its own.
        max_dropped: A share U(0, max_dropped) of the rows is overwritten by the first.
        normal_column: The first of the three columns that hold normals, or None.
        mirror: Negate x in half of the shapes.
    """

    turn_axis: int | None = None
    stretch: bool = False
    max_dropped: float = 0.875
    normal_column: int | None = None
    mirror: bool = False

    def __call__(self, shape: tf.Tensor, seed: int, number: tf.Tensor) -> tf.Tensor:
        def uniform(size: list, low: float, high: float, purpose: str) -> tf.Tensor:
            return tf.random.stateless_uniform(size, seed_for(seed, number, purpose), low, high)

        turn = tf.eye(3) if self.turn_axis is None else _turn_and_tilt(self.turn_axis, seed, number)
        if self.mirror:
            turn *= tf.where(uniform([], 0, 1, "mirror") < 0.5, [[-1.0], [1.0], [1.0]], 1.0)
        scale = uniform([3 if self.stretch else 1], 0.8, 1.25, "scale")
        columns = [shape[:, :3] @ turn * scale + uniform([3], -0.1, 0.1, "shift"), shape[:, 3:]]
        if (first := self.normal_column) is not None:
            normals = shape[:, first : first + 3] @ turn
            if self.stretch:
                normals = tf.math.l2_normalize(normals / scale, axis=1)
            columns[1:] = [shape[:, 3:first], normals, shape[:, first + 3 :]]
        order = permutation(shape.shape[0], seed_for(seed, number, "shuffle"))
        dropped = uniform([shape.shape[0]], 0, 1, "drop") < uniform([], 0, self.max_dropped, "drop share")
        return tf.gather(tf.concat(columns, axis=1), tf.where(dropped, order[0], order))


def _turn_and_tilt(axis: int, seed: int, number: tf.Tensor) -> tf.Tensor:
    matrix = random_turn(seed_for(seed, number, "turn"), axis)
    tilts = tf.random.stateless_normal([3], seed_for(seed, number, "tilt"), stddev=0.06)
    for tilt_axis in range(3):
        matrix @= rotation(tf.clip_by_value(tilts[tilt_axis], -0.18, 0.18), tilt_axis)
    return matrix


def vote_view(shapes: tf.Tensor, vote: int | tf.Tensor) -> tf.Tensor:
    """Vote 0 sees (B, N, 3 + C) shapes as they are, and each later one at its own scale and in its own order."""
    scale = tf.random.stateless_uniform([], seed_for(0, vote, "vote scale"), 0.8, 1.25)
    view = tf.gather(shapes, permutation(shapes.shape[1], seed_for(0, vote, "vote order")), axis=1)
    return tf.where(tf.equal(vote, 0), shapes, tf.concat([view[..., :3] * scale, view[..., 3:]], axis=-1))


def with_noise(shape: tf.Tensor, count: int, number: int | tf.Tensor) -> tf.Tensor:
    """Moves `count` random rows of shape `number` to positions drawn from U(-1, 1)."""
    rows = permutation(shape.shape[0], seed_for(0, number, "noise rows"))[:count, None]
    noise = tf.random.stateless_uniform([count, 3], seed_for(0, number, "noise"), -1, 1)
    return tf.concat([tf.tensor_scatter_nd_update(shape[:, :3], rows, noise), shape[:, 3:]], axis=1)
