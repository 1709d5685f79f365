"""PointConv's sum over each neighbourhood, for the encoder and for the decoder."""

import tensorflow as tf

from pointasnl_tf.ops import checks, library, precision
from pointasnl_tf.ops.dense import dense
from pointasnl_tf.ops.edges import Edges, edge_dense, edge_gradients
from pointasnl_tf.ops.form import is_compiled
from pointasnl_tf.ops.grouping import group, group_sum
from pointasnl_tf.ops.normalization import activate
from pointasnl_tf.ops.pieces import in_pieces


def point_conv(
    values: Edges, weights: Edges, kernel: tf.Tensor | None = None, affine: tf.Tensor | None = None
) -> tf.Tensor:
    """valuesᵀ @ weights for each center, on rectified rows, flattened.

    With a kernel and an affine map, the values first pass through one more unit: relu(affine(values @ kernel)).

    Returns:
        (batch, centers, channels of the values * channels of the weights)
    """
    width = (values.channels if kernel is None else kernel.shape[1]) * weights.channels
    if is_compiled(values.point_term):
        product = library.run("point_conv", *values, *weights, kernel, affine)
        return library.shaped(product, *values.neighbors.shape[:2], width)
    rows = values.rows(rectified=True)
    if kernel is not None:
        rows = dense([rows], kernel, affine=affine, slope=0.0)
    return _contract(rows, weights.rows(rectified=True))


def interpolated_point_conv(
    features: tf.Tensor, sources: tf.Tensor, shares: tf.Tensor, weights: Edges, kernel: tf.Tensor
) -> tf.Tensor:
    """Interpolates coarse features to the fine points, then applies `point_conv` and a dense map there.

    All three steps are linear in the features. The compiled form therefore applies the kernel once to each coarse
    point, and mixes the resulting matrices, at a fraction of the arithmetic.

    Args:
        features: (batch, coarse points, channels)
        sources, shares: (batch, fine points, 3), from `interpolation_weights`.
        weights: Edges among the fine points, with a center term and an affine map.
        kernel: (channels, channels of the weights * units)

    Returns:
        (batch, fine points, units)
    """
    units = kernel.shape[1] // weights.channels
    if is_compiled(features):
        mixed = library.run("mix_matrices", *weights, dense([features], kernel), sources, shares)
        return library.shaped(mixed, *weights.neighbors.shape[:2], units)
    interpolated, kernel = group_sum(features, sources, shares), tf.reshape(kernel, [-1, units])

    def convolve(neighbors: tf.Tensor, center_term: tf.Tensor) -> tf.Tensor:
        rows = weights._replace(center_term=center_term, neighbors=neighbors, affine=None).rows()
        product = _contract(group(interpolated, neighbors), activate(rows, weights.affine, 0.0))
        return dense([product], kernel)

    return in_pieces(convolve, [weights.neighbors, weights.center_term], kernel.shape[0], features.dtype)


def _contract(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    shape = [checks.size_of(values, 0), checks.size_of(values, 1), values.shape[3] * weights.shape[3]]
    return tf.reshape(precision.matmul(values, weights, transpose_a=True), shape)


def _point_conv_in_steps(*inputs: tf.Tensor) -> tf.Tensor:
    values, weights, (kernel, affine) = Edges.from_inputs(inputs), Edges.from_inputs(inputs[4:]), inputs[8:]
    return point_conv(Edges(edge_dense(values, kernel)[0], None, values.neighbors, affine), weights)


@library.gradient_of_product("PointConv")
def _point_conv_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    if library.present(op.inputs[8]) is not None:
        return library.input_gradients(op, *library.gradients_through(_point_conv_in_steps, op.inputs, gradient))
    gradients = library.run("point_conv_grad", *op.inputs[:8], gradient)
    return library.input_gradients(op, *edge_gradients(gradients), *edge_gradients(gradients[3:]))


@library.gradient_of_product("MixMatrices")
def _mix_matrices_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    *by_weights, by_matrices = library.run("mix_matrices_grad", *op.inputs, gradient)
    return library.input_gradients(op, *edge_gradients(by_weights), by_matrices)
