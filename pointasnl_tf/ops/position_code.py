"""Describing where a point's neighbours lie, from their offsets alone."""

import tensorflow as tf

from pointasnl_tf.ops import library
from pointasnl_tf.ops.form import is_compiled
from pointasnl_tf.ops.pieces import rows_in_pieces

NUM_TERMS = 5
MOST_NEIGHBORS = 64  # That the kernels take.
_REACH, _TERM_SCALE = 5.0, 0.4


def position_code(points: tf.Tensor, neighbors: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """The maximum over a point's neighbours of (x, y, z, x² + y², z²) @ kernel. Only the kernel gets a gradient.

    Here (x, y, z) = 0.4 d / sqrt(1 + |d|² / 25) for an offset d, so that no stray neighbour gives a large value.

    Args:
        points: (N, 3), about 1 apart.
        neighbors: (N, k)
        kernel: (5, units)
    """
    points = tf.stop_gradient(points)
    if is_compiled(kernel) and neighbors.shape[1] <= MOST_NEIGHBORS:
        return library.shaped(library.run("position_code", points, neighbors, kernel), points.shape[0], kernel.shape[1])
    count, units = neighbors.shape[1], kernel.shape[1]

    def code(*offsets: tf.Tensor) -> tf.Tensor:
        x, y, z = map(tf.transpose, offsets)
        scale = _TERM_SCALE * tf.math.rsqrt(1 + (x * x + y * y + z * z) * _REACH**-2)
        x, y, z = x * scale, y * scale, z * scale
        terms = tf.reshape(tf.stack([x, y, z, x * x + y * y, z * z]), [NUM_TERMS, -1])
        return tf.reduce_max(tf.reshape(tf.matmul(terms, kernel, transpose_a=True), [count, -1, units]), axis=0)

    offsets = [tf.gather(axis, neighbors) - axis[:, None] for axis in tf.unstack(points, axis=1)]
    return rows_in_pieces(code, offsets, count * units, kernel.dtype)


def neighbor_offsets(points: tf.Tensor, neighbors: tf.Tensor) -> list[tf.Tensor]:
    """For each axis, the (k, N) offsets from (N, 3) points to their (N, k) neighbours."""
    by_rank = tf.transpose(neighbors)
    return [tf.gather(axis, by_rank) - axis for axis in tf.unstack(points, axis=1)]


@tf.RegisterGradient("PointasnlPositionCode")
def _position_code_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    return library.input_gradients(op, None, None, library.run("position_code_grad", *op.inputs, gradient))
