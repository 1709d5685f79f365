"""Exact neighbour search in stock ops, with bounded memory. Ties go to the lowest index, as `top_k` promises."""

from collections.abc import Callable

import tensorflow as tf

from pointasnl_tf.internals import is_under_xla
from pointasnl_tf.ops import device
from pointasnl_tf.ops.pieces import in_pieces

_FEW_PAIRS = 1 << 20  # In a cloud. Up to here, pruning costs more than it saves.
_GROUP_SIZE = 160
_MOST_WITHOUT_SORTING = 16


def brute_force(
    points: tf.Tensor, queries: tf.Tensor, k: int | tf.Tensor, score: Callable[[tf.Tensor], tf.Tensor] = lambda d: d
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each query's k lowest values of score(squared distance), and their indices. Missing points have index 0."""
    num_points = tf.shape(points)[1]
    padding = [[0, 0], [0, tf.maximum(k - num_points, 0)], [0, 0]]
    columns = tf.unstack(tf.pad(points, padding, constant_values=float("inf"))[:, None], axis=3)

    def search(queries: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        scores, indices = _highest(-score(_squared_distances(queries, columns)), k)
        return -scores, tf.where(indices < num_points, indices, 0)

    return in_pieces(search, [queries], points.shape[1] or num_points, (points.dtype, tf.int32))


def _highest(values: tf.Tensor, k: int | tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`top_k`. On a GPU, XLA sorts whole rows for a k above 16, so there they are found 16 at a time."""
    if not (is_under_xla() and device.is_gpu() and isinstance(k, int) and k > _MOST_WITHOUT_SORTING):
        return tf.math.top_k(values, k)
    values, places = tf.maximum(values, values.dtype.min), tf.range(tf.shape(values)[-1])  # Only those found are -inf.
    rounds = [tf.math.top_k(values, _MOST_WITHOUT_SORTING)]
    for found in range(_MOST_WITHOUT_SORTING, k, _MOST_WITHOUT_SORTING):
        last, place = (each[..., -1:] for each in rounds[-1])
        is_left = (values < last) | ((values == last) & (places > place))
        left = tf.where(is_left, values, tf.constant(float("-inf"), values.dtype))
        rounds.append(tf.math.top_k(left, min(k - found, _MOST_WITHOUT_SORTING)))
    return tf.concat([each.values for each in rounds], -1), tf.concat([each.indices for each in rounds], -1)


def nearest(points: tf.Tensor, queries: tf.Tensor, k: int | tf.Tensor) -> tf.Tensor:
    """The indices that `brute_force` gives, several times faster on large clouds."""
    sizes = points.shape[1], queries.shape[1]
    is_small = None not in sizes and sizes[0] * sizes[1] <= _FEW_PAIRS
    if is_small or is_under_xla() or points.dtype != tf.float32:  # XLA wants fixed sizes, and `_among` 32 bits.
        return brute_force(points, queries, k)[1]
    shape = [tf.shape(queries)[0], tf.shape(queries)[1], k]
    return tf.cond(
        tf.reduce_min(shape) > 0,
        lambda: tf.map_fn(lambda pair: _pruned(pair[0], pair[1], k), (points, queries), fn_output_signature=tf.int32),
        lambda: tf.zeros(shape, tf.int32),
    )


def _pruned(points: tf.Tensor, queries: tf.Tensor, k: int | tf.Tensor) -> tf.Tensor:
    """In one cloud, searches for compact groups of queries among the points nearest to each group's box."""
    num_points, num_queries = tf.shape(points)[0], tf.shape(queries)[0]
    padded = tf.pad(points, [[0, tf.maximum(k - num_points, 0)], [0, 0]], constant_values=float("inf"))
    members = _compact_groups(queries)
    groups = tf.gather(queries, members)
    num_candidates = tf.cast(2.5 * tf.cast(num_points / tf.shape(members)[0], tf.float32), tf.int32) + 10 * k

    def shortlist(low: tf.Tensor, high: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        dx, dy, dz = (
            tf.square(tf.maximum(tf.maximum(low[0, :, i, None] - column, column - high[0, :, i, None]), 0))
            for i, column in enumerate(tf.unstack(padded, axis=1))
        )
        gaps, candidates = tf.math.top_k(-(dx + dy + dz), tf.minimum(num_candidates, tf.shape(padded)[0]))
        return -gaps[None, :, -1], candidates[None]

    boxes = [tf.reduce_min(groups, axis=1)[None], tf.reduce_max(groups, axis=1)[None]]
    reach, candidates = (found[0] for found in in_pieces(shortlist, boxes, num_points, (points.dtype, tf.int32)))
    farthest, chosen = _among(padded, candidates, groups, k)
    # No point off the list is nearer to a group than its reach. The few queries that look farther search everything.
    unsure = tf.where((farthest >= reach[:, None]) & (num_candidates < num_points))
    redone = brute_force(points[None], tf.gather_nd(groups, unsure)[None], k)[1][0]
    neighbors = tf.tensor_scatter_nd_update(tf.where(chosen < num_points, chosen, 0), unsure, redone)
    places = tf.math.unsorted_segment_min(tf.range(tf.size(members)), tf.reshape(members, [-1]), num_queries)
    return tf.gather(tf.reshape(neighbors, [-1, k]), places)


def _among(
    points: tf.Tensor, candidates: tf.Tensor, groups: tf.Tensor, k: int | tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each query's squared distance to the kth nearest of its group's candidates, and the indices of those k.

    `top_k` is several times faster if the likely winners come first. So that this order decides no tie, it compares
    keys that hold the distance's bits above the index.
    """
    columns = tf.unstack(tf.gather(points, candidates)[:, None], axis=3)
    indices = tf.cast(candidates, tf.int64)[:, None]

    def search(queries: tf.Tensor) -> tf.Tensor:
        bits = tf.cast(tf.bitcast(_squared_distances(queries, columns), tf.int32), tf.int64)
        return -tf.math.top_k(bits * -(2**32) - indices, k).values

    keys = in_pieces(search, [groups], 2 * tf.shape(candidates)[1], tf.int64)
    farthest = tf.bitcast(tf.cast(keys[:, :, -1] // 2**32, tf.int32), tf.float32)
    return farthest, tf.cast(tf.bitwise.bitwise_and(keys, 2**31 - 1), tf.int32)


def _squared_distances(queries: tf.Tensor, columns: list[tf.Tensor]) -> tf.Tensor:
    dx, dy, dz = (tf.math.squared_difference(queries[:, :, i, None], columns[i]) for i in range(3))
    return dx + dy + dz


def _compact_groups(queries: tf.Tensor) -> tf.Tensor:
    """(groups, size) indices: the queries cut three times along their widest axis. A few appear twice."""
    count = tf.shape(queries)[0]
    parts = tf.cast(tf.math.ceil((count / _GROUP_SIZE) ** (1 / 3)), tf.int32)
    num_groups = parts * parts * parts  # A GPU has no power of integers.
    members = tf.range(-(-count // num_groups) * num_groups)[None] % count
    for _ in range(3):
        groups = tf.transpose(tf.gather(queries, members), [0, 2, 1])
        widest = tf.argmax(tf.reduce_max(groups, axis=2) - tf.reduce_min(groups, axis=2), axis=1)
        order = tf.argsort(tf.gather(groups, widest, batch_dims=1))
        members = tf.reshape(tf.gather(members, order, batch_dims=1), [tf.shape(members)[0] * parts, -1])
    return members
