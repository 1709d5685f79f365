"""How far the highest of a point's neighbours lies above the point itself, in each channel."""

import tensorflow as tf

from pointasnl_tf.ops import library
from pointasnl_tf.ops.form import is_compiled
from pointasnl_tf.ops.normalization import add_normalized, column_sums
from pointasnl_tf.ops.pieces import rows_in_pieces


def max_difference(values: tf.Tensor, neighbors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """max over k of values[neighbors[i, k]] - values[i] for (N, C) values and (N, k) indices, and its `column_sums`."""
    if is_compiled(values):
        output, sums = library.run("max_difference", values, neighbors)
        return library.shaped(output, *values.shape), library.shaped(sums, 3, values.shape[1])

    def highest(neighbors: tf.Tensor) -> tf.Tensor:  # A maximum over the first axis is the fastest.
        return tf.reduce_max(tf.gather(values, tf.transpose(neighbors)), axis=0)

    output = rows_in_pieces(highest, [neighbors], neighbors.shape[1] * values.shape[1], values.dtype) - values
    return output, column_sums(output)


def add_max_difference(residual: tf.Tensor, values: tf.Tensor, neighbors: tf.Tensor, affine: tf.Tensor) -> tf.Tensor:
    """residual + max_difference(values, neighbors) * scale + shift"""
    if is_compiled(values):
        return library.shaped(library.run("add_max_difference", values, neighbors, affine, residual), *values.shape)
    return _add_in_steps(values, neighbors, affine, residual)


def _add_in_steps(values: tf.Tensor, neighbors: tf.Tensor, affine: tf.Tensor, residual: tf.Tensor) -> tf.Tensor:
    return add_normalized(residual, max_difference(values, neighbors)[0], affine)


@tf.RegisterGradient("PointasnlMaxDifference")
def _max_difference_gradient(op: tf.Operation, gradient: tf.Tensor, by_sums: tf.Tensor) -> list[tf.Tensor | None]:
    gradient = library.run("add_sums_grad", op.outputs[0], gradient, by_sums)
    return library.input_gradients(op, library.run("max_difference_grad", *op.inputs, gradient))


@tf.RegisterGradient("PointasnlAddMaxDifference")
def _add_max_difference_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    return library.input_gradients(op, *library.gradients_through(_add_in_steps, op.inputs, gradient))
