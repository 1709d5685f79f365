"""Argument checks. What is known when tracing raises ValueError, and the rest InvalidArgumentError when it runs."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.ops import cuda


def as_tensor(name: str, value: Any, *axes: str | int) -> tf.Tensor:
    """Converts an argument that must have these axes. A number among them is a fixed size."""
    tensor = value if isinstance(value, tf.Tensor) else tf.convert_to_tensor(value)
    sizes = [axis if isinstance(axis, int) else None for axis in axes]
    if not tensor.shape.is_compatible_with(sizes):
        raise InputError(f"{name} must have shape ({', '.join(map(str, axes))}), not {tensor.shape}")
    return tensor if tensor.shape.is_subtype_of(tf.TensorShape(sizes)) else tf.ensure_shape(tensor, sizes)


def as_points(name: str, value: Any) -> tf.Tensor:
    points = as_tensor(name, value, "batch", name, 3)
    if points.dtype not in (tf.float32, tf.float64):
        raise InputError(f"{name} must be float32 or float64, not {points.dtype.name}")
    return points


def as_count(name: str, value: Any) -> int | tf.Tensor:
    if tf.is_tensor(value):
        return tf.cast(value, tf.int32)
    if not 0 <= value < 2**31 or value != int(value):
        raise InputError(f"{name} must be a whole number from 0 to 2^31 - 1, not {value}")
    return int(value)


def as_radius(value: float | tf.Tensor, points: tf.Tensor) -> tf.Tensor:
    message = "radius must not be negative or NaN"
    if tf.is_tensor(value):
        return require(value >= 0, message, tf.cast(value, points.dtype))
    if not value >= 0:
        raise InputError(f"{message}, and is {value}")
    return tf.constant(float(value), points.dtype)


def size_of(tensor: tf.Tensor, axis: int) -> int | tf.Tensor:
    """The length of an axis, as a plain number where it is known."""
    size = tensor.shape[axis]
    return tf.shape(tensor)[axis] if size is None else size


def require(condition: tf.Tensor, message: str, tensor: tf.Tensor) -> tf.Tensor:
    """Passes a tensor on once the condition has held. XLA drops the check."""
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[message])]):
        return tf.identity(tensor)


def match_axis(name: str, tensor: tf.Tensor, other_name: str, other: tf.Tensor, axis: int = 0) -> tf.Tensor:
    """Passes a tensor on if it is as long as another along an axis."""
    message = f"{name} and {other_name} must have the same {'batch size' if axis == 0 else 'number of points'}"
    size, other_size = tensor.shape[axis], other.shape[axis]
    if size is None or other_size is None:
        return require(tf.equal(size_of(tensor, axis), size_of(other, axis)), message, tensor)
    if size != other_size:
        raise InputError(f"{message}, not {size} and {other_size}")
    return tensor


def finite(name: str, points: tf.Tensor) -> tf.Tensor:
    return require(
        tf.reduce_all(tf.math.is_finite(points)), f"{name} must be finite, and holds NaN or infinity", points
    )


def finite_for_kernel(name: str, points: tf.Tensor) -> tf.Tensor:
    """The CPU kernels check for themselves. A CUDA kernel cannot raise."""
    return finite(name, points) if cuda.LOADED else points


def not_empty(points: tf.Tensor, answers_per_cloud: int | tf.Tensor) -> tf.Tensor:
    enough = (tf.size(points) > 0) | tf.equal(size_of(points, 0), 0) | tf.equal(answers_per_cloud, 0)
    return require(enough, "points must not be an empty cloud", points)
