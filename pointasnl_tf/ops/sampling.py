"""Choosing some of a cloud's points."""

import tensorflow as tf

from pointasnl_tf.ops import checks, device, library
from pointasnl_tf.ops.form import is_compiled


def farthest_point_sample(points: tf.Tensor, num_samples: int | tf.Tensor) -> tf.Tensor:
    """Picks points one by one, each the farthest from those picked before.

    It starts at index 0, and repeats index 0 once every position is taken. Ties go to the lowest index.

    Args:
        points: (batch, points, 3), finite.
        num_samples: How many to pick from each cloud.

    Returns:
        (batch, num_samples) int32 indices.

    Example:
        ```python
        samples = pa.ops.farthest_point_sample(np.random.rand(2, 1000, 3).astype("float32"), 100)
        ```
    """
    points = tf.stop_gradient(checks.as_points("points", points))
    num_samples = checks.as_count("num_samples", num_samples)
    if is_compiled(points, has_cuda_kernel=True):
        samples = library.run("farthest_point_sample", checks.finite_for_kernel("points", points), num_samples)
    else:
        samples = _portable(checks.not_empty(checks.finite("points", points), num_samples), num_samples)
    return library.shaped(samples, points.shape[0], num_samples)


def random_sample(points: tf.Tensor, num_samples: int | tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """(batch, num_samples) indices, the same for every cloud, with no repeat until every point is taken."""
    count = tf.shape(points)[1]
    samples = tf.gather(tf.argsort(tf.random.stateless_uniform([count], seed)), tf.range(num_samples) % count)
    return library.shaped(tf.tile(samples[None], [checks.size_of(points, 0), 1]), points.shape[0], num_samples)


def thinned_count(points: tf.Tensor, stride: int) -> int | tf.Tensor:
    """One for every `stride` points, and at least one."""
    count = checks.size_of(points, 1) // stride
    return tf.maximum(count, 1) if tf.is_tensor(count) else max(count, 1)


def _portable(points: tf.Tensor, num_samples: int | tf.Tensor) -> tf.Tensor:
    columns = tf.unstack(points, axis=2)
    batch = checks.size_of(points, 0)
    dtype = tf.int64 if device.is_gpu() else tf.int32  # A GPU would send int32 values to the host in every round.
    negated = -tf.range(tf.shape(points, dtype)[1])  # A GPU has a maximum of int64 values, but no minimum.

    def farthest(distances: tf.Tensor) -> tf.Tensor:
        """Unlike argmax, both forms promise the lowest index."""
        if dtype == tf.int32:
            return tf.math.top_k(distances).indices[:, 0]
        is_farthest = distances == tf.reduce_max(distances, axis=1, keepdims=True)
        return -tf.reduce_max(tf.where(is_farthest, negated, negated[-1:]), axis=1)

    def take(i: tf.Tensor, last: tf.Tensor, distances: tf.Tensor, samples: tf.Tensor) -> tuple[tf.Tensor, ...]:
        dx, dy, dz = (tf.math.squared_difference(c, tf.gather(c, last[:, None], batch_dims=1)) for c in columns)
        distances = tf.minimum(distances, dx + dy + dz)
        last = farthest(distances)
        return i + 1, last, distances, tf.tensor_scatter_nd_update(samples, [[i]], [last])

    start = (1, tf.zeros([batch], dtype), columns[0] * 0 + float("inf"), tf.zeros([num_samples, batch], dtype))
    end = tf.where(tf.size(points) > 0, num_samples, 0)
    return tf.cast(tf.transpose(tf.while_loop(lambda i, *_: i < end, take, start)[-1]), tf.int32)


tf.no_gradient("PointasnlFarthestPointSample")
