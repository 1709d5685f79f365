"""Neighbour search."""

from collections.abc import Callable

import tensorflow as tf

from pointasnl_tf.ops import checks, library
from pointasnl_tf.ops.form import is_compiled
from pointasnl_tf.ops.grouping import group

_MOST_PAIRS = 1 << 21  # Distances that the portable form holds at once.


def knn(points: tf.Tensor, queries: tf.Tensor, k: int | tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Finds each query's k nearest points, exactly, nearest first. Ties go to the lowest index.

    With fewer than k points, the rest is index 0 at infinite distance. The distances are differentiable.

    Args:
        points: (batch, points, 3), finite.
        queries: (batch, queries, 3), finite.

    Returns:
        Squared distances and int32 indices, each (batch, queries, k).
    """
    points, queries, k = _search_arguments(points, queries, k)
    if is_compiled(points):
        distances, neighbors = library.run("knn", points, queries, k)
    else:
        neighbors = _lowest_scores(points, queries, k, lambda distances: distances)[1]
        distances = _distances_to(points, queries, neighbors)
    return library.shaped(distances, *queries.shape[:2], k), library.shaped(neighbors, *queries.shape[:2], k)


def ball_query(points: tf.Tensor, queries: tf.Tensor, radius: float | tf.Tensor, k: int | tf.Tensor) -> tf.Tensor:
    """Finds the first k points, in index order, that lie strictly within the radius of each query.

    A short list repeats its first hit, and an empty one holds index 0.

    Args:
        points: (batch, points, 3), finite.
        queries: (batch, queries, 3), finite.

    Returns:
        (batch, queries, k) int32 indices.
    """
    points, queries, k = _search_arguments(points, queries, k)
    radius = tf.cast(tf.convert_to_tensor(radius, dtype_hint=points.dtype), points.dtype)
    if is_compiled(points):
        neighbors = library.run("ball_query", points, queries, radius, k)
    else:
        radius = checks.require(radius >= 0, "radius must not be negative or NaN", radius)
        outside, hits = _lowest_scores(points, queries, k, lambda d: tf.cast(d >= radius * radius, d.dtype))
        neighbors = tf.where(outside > 0, hits[:, :, :1], hits)
    return library.shaped(neighbors, *queries.shape[:2], k)


def _search_arguments(
    points: tf.Tensor, queries: tf.Tensor, k: int | tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, int | tf.Tensor]:
    same = points is queries  # The kernels then build one tree, not two.
    points = checks.as_points("points", points)
    queries = points if same else checks.as_points("queries", queries)
    if queries.dtype != points.dtype:
        raise ValueError(f"queries must be {points.dtype.name} like points, not {queries.dtype.name}")
    if not same:
        queries = checks.match_axis("queries", queries, "points", points)
    return points, queries, checks.as_count("k", k)


def _lowest_scores(
    points: tf.Tensor, queries: tf.Tensor, k: int | tf.Tensor, score: Callable[[tf.Tensor], tf.Tensor]
) -> tuple[tf.Tensor, tf.Tensor]:
    """The k lowest values of score(squared distance) for each query, and their indices, by brute force."""
    points = checks.finite("points", tf.stop_gradient(points))
    queries = checks.require(k >= 0, "k must not be negative", queries)
    queries = checks.finite("queries", tf.stop_gradient(queries))
    batch, num_points, num_queries = tf.shape(points)[0], tf.shape(points)[1], tf.shape(queries)[1]
    points = checks.not_empty(points, tf.minimum(num_queries, k))
    columns = tf.unstack(tf.pad(points, [[0, 0], [0, tf.maximum(k - num_points, 0)], [0, 0]], constant_values=float("inf")), axis=2)

    def search(chunk: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        dx, dy, dz = (tf.math.squared_difference(chunk[:, :, i, None], columns[i][:, None]) for i in range(3))
        scores, indices = tf.math.top_k(-score(dx + dy + dz), k)
        return -scores, indices

    size = tf.maximum(tf.minimum(_MOST_PAIRS // tf.maximum(batch * num_points, 1), num_queries), 1)
    count = tf.maximum((num_queries + size - 1) // size, 1)
    padded = tf.pad(queries, [[0, 0], [0, count * size - num_queries], [0, 0]])
    chunks = tf.transpose(tf.reshape(padded, [batch, count, size, 3]), [1, 0, 2, 3])
    scores, indices = (
        tf.reshape(tf.transpose(found, [1, 0, 2, 3]), [batch, count * size, k])[:, :num_queries]
        for found in tf.map_fn(search, chunks, fn_output_signature=(points.dtype, tf.int32), parallel_iterations=2)
    )
    return scores, library.shaped(tf.where(indices < num_points, indices, 0), *queries.shape[:2], k)


def _distances_to(points: tf.Tensor, queries: tf.Tensor, neighbors: tf.Tensor) -> tf.Tensor:
    dx, dy, dz = tf.unstack(tf.math.squared_difference(group(points, neighbors), queries[:, :, None]), axis=3)
    real = tf.range(tf.shape(neighbors)[2]) < tf.shape(points)[1]
    return tf.where(real, dx + dy + dz, tf.constant(float("inf"), points.dtype))


@tf.RegisterGradient("PointasnlKnn")
def _knn_gradient(op: tf.Operation, gradient: tf.Tensor, _: None) -> list[tf.Tensor | None]:
    inputs = [*op.inputs[:2], op.outputs[1]]
    return library.input_gradients(op, *library.gradients_through(_distances_to, inputs, gradient))


tf.no_gradient("PointasnlBallQuery")
