"""Neighbour search."""

import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.ops import checks, library, portable_search
from pointasnl_tf.ops.form import is_compiled
from pointasnl_tf.ops.grouping import group


def knn(points: tf.Tensor, queries: tf.Tensor, k: int | tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Finds each query's k nearest points, exactly, nearest first. Ties go to the lowest index.

    With fewer than k points, the rest is index 0 at infinite distance. The distances are differentiable.

    Args:
        points: (batch, points, 3), finite.
        queries: (batch, queries, 3), finite.
        k: Neighbours for each query.

    Returns:
        Squared distances and int32 indices, each (batch, queries, k).

    Example:
        ```python
        points = np.random.rand(1, 100, 3).astype("float32")
        squared_distances, neighbors = pa.ops.knn(points, points[:, :10], k=4)
        ```
    """
    points, queries, k = _search_arguments(points, queries, k)
    if is_compiled(points, has_cuda_kernel=True):
        distances, neighbors = library.run(
            "knn", checks.finite_for_kernel("points", points), checks.finite_for_kernel("queries", queries), k
        )
    else:
        neighbors = library.shaped(portable_search.nearest(*_checked(points, queries, k)), *queries.shape[:2], k)
        distances = _distances_to(points, queries, neighbors)
    return library.shaped(distances, *queries.shape[:2], k), library.shaped(neighbors, *queries.shape[:2], k)


def ball_query(points: tf.Tensor, queries: tf.Tensor, radius: float | tf.Tensor, k: int | tf.Tensor) -> tf.Tensor:
    """Finds the first k points, in index order, that lie strictly within the radius of each query.

    A short list repeats its first hit, and an empty one holds index 0.

    Args:
        points: (batch, points, 3), finite.
        queries: (batch, queries, 3), finite.
        radius: In the units of the points.
        k: The length of each list.

    Returns:
        (batch, queries, k) int32 indices.
    """
    points, queries, k = _search_arguments(points, queries, k)
    radius = checks.as_radius(radius, points)
    if is_compiled(points, has_cuda_kernel=True):
        neighbors = library.run(
            "ball_query",
            checks.finite_for_kernel("points", points),
            checks.finite_for_kernel("queries", queries),
            radius,
            k,
        )
    else:
        outside, hits = portable_search.brute_force(
            *_checked(points, queries, k), lambda d: tf.cast(d >= radius * radius, d.dtype)
        )
        neighbors = tf.where(outside > 0, hits[:, :, :1], hits)
    return library.shaped(neighbors, *queries.shape[:2], k)


def _search_arguments(
    points: tf.Tensor, queries: tf.Tensor, k: int | tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, int | tf.Tensor]:
    same = points is queries  # The kernels then build one tree, not two.
    points = checks.as_points("points", points)
    queries = points if same else checks.as_points("queries", queries)
    if queries.dtype != points.dtype:
        raise InputError(f"queries must be {points.dtype.name} like points, not {queries.dtype.name}")
    if not same:
        queries = checks.match_axis("queries", queries, "points", points)
    return points, queries, checks.as_count("k", k)


def _checked(points: tf.Tensor, queries: tf.Tensor, k: int | tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, int | tf.Tensor]:
    """The checks that the kernels make as they run."""
    points = checks.not_empty(points, tf.minimum(tf.shape(queries)[1], k))
    points = checks.finite("points", tf.stop_gradient(points))
    queries = checks.finite("queries", tf.stop_gradient(queries))
    return points, checks.require(k >= 0, "k must not be negative", queries), k


def _distances_to(points: tf.Tensor, queries: tf.Tensor, neighbors: tf.Tensor) -> tf.Tensor:
    dx, dy, dz = tf.unstack(tf.math.squared_difference(group(points, neighbors), queries[:, :, None]), axis=3)
    real = tf.range(tf.shape(neighbors)[2]) < tf.shape(points)[1]
    return tf.where(real, dx + dy + dz, tf.constant(float("inf"), points.dtype))


@tf.RegisterGradient("PointasnlKnn")
def _knn_gradient(op: tf.Operation, gradient: tf.Tensor, _: None) -> list[tf.Tensor | None]:
    inputs = [*op.inputs[:2], op.outputs[1]]
    return library.input_gradients(op, *library.gradients_through(_distances_to, inputs, gradient))


tf.no_gradient("PointasnlBallQuery")
