"""Gathering the values of each center's neighbours."""

import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.ops import checks, library
from pointasnl_tf.ops.form import is_compiled


def group(values: tf.Tensor, neighbors: tf.Tensor) -> tf.Tensor:
    """Gathers rows: output[b, s, k] = values[b, neighbors[b, s, k]].

    Args:
        values: (batch, points, channels)
        neighbors: (batch, centers, k) indices in [0, points).

    Returns:
        (batch, centers, k, channels)
    """
    values, neighbors = _arguments(values, neighbors)
    if is_compiled(values):
        return library.shaped(library.run("group", values, neighbors), *neighbors.shape, values.shape[2])
    batch, count, channels = (checks.size_of(values, axis) for axis in range(3))
    in_range = (tf.reduce_min(neighbors) >= 0) & (tf.reduce_max(neighbors) < count)
    neighbors = checks.require(in_range, "neighbors must lie in [0, points)", neighbors)
    # A gather with batch_dims is slower.
    return tf.gather(tf.reshape(values, [batch * count, channels]), neighbors + count * tf.range(batch)[:, None, None])


def take(values: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
    """The rows that (batch, samples) indices name: (batch, samples, channels)."""
    return tf.squeeze(group(values, samples[:, :, None]), axis=2)


def group_max(values: tf.Tensor, neighbors: tf.Tensor) -> tf.Tensor:
    """The maximum of `group(values, neighbors)` over the neighbours. Those that tie for it share its gradient.

    Args:
        values: (batch, points, channels)
        neighbors: (batch, centers, k) indices in [0, points).

    Returns:
        (batch, centers, channels)
    """
    values, neighbors = _arguments(values, neighbors)
    if is_compiled(values):
        return library.shaped(library.run("group_max", values, neighbors), *neighbors.shape[:2], values.shape[2])
    return tf.reduce_max(group(values, neighbors), axis=2)


def cloud_max(values: tf.Tensor) -> tf.Tensor:
    """The maximum over all points: (batch, channels)."""
    if not is_compiled(values):
        return tf.reduce_max(values, axis=1)
    batch, count = checks.size_of(values, 0), checks.size_of(values, 1)
    return tf.squeeze(group_max(values, tf.broadcast_to(tf.range(count), [batch, 1, count])), axis=1)


def group_sum(values: tf.Tensor, neighbors: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The weighted sum of `group(values, neighbors)` over the neighbours.

    Args:
        values: (batch, points, channels)
        neighbors: (batch, centers, k) indices in [0, points).
        weights: (batch, centers, k)

    Returns:
        (batch, centers, channels)
    """
    values, neighbors = _arguments(values, neighbors)
    weights = tf.cast(checks.as_tensor("weights", weights, "batch", "centers", "k"), values.dtype)
    if is_compiled(values):
        sums = library.run("group_sum", values, neighbors, weights)
        return library.shaped(sums, *neighbors.shape[:2], values.shape[2])
    return tf.reduce_sum(weights[..., None] * group(values, neighbors), axis=2)


def _arguments(values: tf.Tensor, neighbors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    values = checks.as_tensor("values", values, "batch", "points", "channels")
    neighbors = checks.as_tensor("neighbors", neighbors, "batch", "centers", "k")
    if not neighbors.dtype.is_integer:
        raise InputError(f"neighbors must be integers, not {neighbors.dtype.name}")
    if neighbors.dtype != tf.int32:
        neighbors = tf.saturate_cast(neighbors, tf.int32)  # What is out of range stays so.
    return values, checks.match_axis("neighbors", neighbors, "values", values)


@tf.RegisterGradient("PointasnlGroup")
def _group_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    return library.input_gradients(op, library.run("group_grad", *op.inputs, gradient))


@tf.RegisterGradient("PointasnlGroupMax")
def _group_max_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    return library.input_gradients(op, library.run("group_max_grad", *op.inputs, op.outputs[0], gradient))


@tf.RegisterGradient("PointasnlGroupSum")
def _group_sum_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    by_values, by_weights = library.run("group_sum_grad", *op.inputs, gradient)
    return library.input_gradients(op, by_values, None, by_weights)
