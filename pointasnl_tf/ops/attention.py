"""Attention over a whole cloud, and the two steps of adaptive sampling."""

import tensorflow as tf

from pointasnl_tf.ops import library, precision
from pointasnl_tf.ops.checks import size_of
from pointasnl_tf.ops.edges import Edges, edge_gradients
from pointasnl_tf.ops.form import is_compiled
from pointasnl_tf.ops.grouping import group
from pointasnl_tf.ops.pieces import in_pieces


def attention(queries: tf.Tensor, memory: tf.Tensor, value_width: int, scale: float) -> tf.Tensor:
    """softmax(scale * queries @ keysᵀ) @ values.

    Args:
        queries: (batch, queries, width)
        memory: (batch, points, channels). Its first `width` channels are the keys, and its last `value_width` the
            values. The two may overlap.

    Returns:
        (batch, queries, value_width)
    """
    if is_compiled(queries):
        output, _ = library.run("attention", queries, memory, value_width, scale)
        return library.shaped(output, *queries.shape[:2], value_width)
    keys, values = memory[:, :, : queries.shape[2]], memory[:, :, memory.shape[2] - value_width :]
    return in_pieces(lambda some: _attend(some, keys, values), [queries * scale], size_of(memory, 1), queries.dtype)


def group_attention(queries: Edges, memory: Edges, scale: float) -> tf.Tensor:
    """`attention` among the neighbours of each center: (batch, centers, k, width). `memory` is keys, then values."""
    if is_compiled(queries.point_term):
        output = library.run("group_attention", *queries, *memory, scale)
        return library.shaped(output, *queries.neighbors.shape, queries.channels)
    return _attend(queries.rows() * scale, *tf.split(memory.rows(), 2, axis=3))


def softmax_pool(values: tf.Tensor, logits: Edges) -> tf.Tensor:
    """Averages the values of each center's neighbours, each channel under its own softmax.

    Args:
        values: (batch, points, channels). The first three channels, a position, share one softmax.
        logits: Edges with channels - 2 channels.

    Returns:
        (batch, centers, channels)
    """
    if is_compiled(values):
        output = library.run("softmax_pool", values, *logits)
        return library.shaped(output, *logits.neighbors.shape[:2], values.shape[2])
    weights = tf.nn.softmax(logits.rows(), axis=2)
    weights = tf.concat([weights[..., :1], weights[..., :1], weights], axis=3)
    return tf.reduce_sum(weights * group(values, logits.neighbors), axis=2)


def _attend(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    return precision.matmul(tf.nn.softmax(precision.matmul(queries, keys, transpose_b=True)), values)


@library.gradient_of_product("Attention")
def _attention_gradient(op: tf.Operation, gradient: tf.Tensor, _: tf.Tensor) -> list[tf.Tensor | None]:
    return library.input_gradients(op, *library.run("attention_grad", *op.inputs, *op.outputs, gradient))


@tf.RegisterGradient("PointasnlGroupAttention")
def _group_attention_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    gradients = library.run("group_attention_grad", *op.inputs, gradient)
    return library.input_gradients(op, *edge_gradients(gradients), *edge_gradients(gradients[3:]))


@tf.RegisterGradient("PointasnlSoftmaxPool")
def _softmax_pool_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    by_values, *by_logits = library.run("softmax_pool_grad", *op.inputs, gradient)
    return library.input_gradients(op, by_values, *edge_gradients(by_logits))
