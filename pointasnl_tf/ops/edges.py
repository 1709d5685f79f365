"""Tensors with one row for each center and neighbour, which the compiled kernels never store."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from pointasnl_tf.ops import library
from pointasnl_tf.ops.checks import size_of
from pointasnl_tf.ops.dense import dense_with_sums
from pointasnl_tf.ops.form import is_compiled
from pointasnl_tf.ops.grouping import cloud_max, group
from pointasnl_tf.ops.normalization import activate, column_sums


class Edges(NamedTuple):
    """A (batch, centers, k, channels) tensor, given as affine(group(point_term, neighbors) - center_term).

    A dense map commutes with a gather, so the first unit on [neighbour - center, neighbour's values] takes this form,
    at the cost of one product for each point and not for each edge. Later units' rows are stored: `point_term` is
    then the whole tensor, and there is no center term.
    """

    point_term: tf.Tensor  # (batch, points, channels)
    center_term: tf.Tensor | None  # (batch, centers, channels)
    neighbors: tf.Tensor  # (batch, centers, k)
    affine: tf.Tensor | None = None  # (2, channels)

    @classmethod
    def from_inputs(cls, inputs: Sequence[tf.Tensor]) -> Edges:
        """The edges that four inputs of a compiled op describe."""
        return cls(inputs[0], library.present(inputs[1]), inputs[2], library.present(inputs[3]))

    @property
    def channels(self) -> int:
        return self.point_term.shape[-1]

    def rows(self, rectified: bool = False) -> tf.Tensor:
        """The tensor itself. A ReLU follows the affine map, if there is one, where `rectified`."""
        slope = 0.0 if rectified else 1.0
        if self.center_term is None:
            return self.point_term if self.affine is None else activate(self.point_term, self.affine, slope)
        if self.affine is None:
            return group(self.point_term, self.neighbors) - self.center_term[:, :, None]
        scaled = Edges(activate(self.point_term, self.affine, 1.0), self.center_term * self.affine[0], self.neighbors)
        return tf.nn.relu(scaled.rows()) if rectified else scaled.rows()


def edge_sums(edges: Edges) -> tf.Tensor:
    """The `column_sums` of the edges' rows."""
    if is_compiled(edges.point_term):
        return library.shaped(library.run("edge_sums", *edges), 3, edges.channels)
    return column_sums(edges.rows())


def edge_dense(edges: Edges, kernel: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`dense_with_sums` of the edges' rectified rows: (batch, centers, k, units), and its sums."""
    if is_compiled(kernel):
        output, sums = library.run("edge_dense", *edges, kernel)
        return library.shaped(output, *edges.neighbors.shape, kernel.shape[1]), library.shaped(sums, 3, kernel.shape[1])
    return dense_with_sums([edges.rows(rectified=True)], kernel)


def edge_max(edges: Edges) -> tf.Tensor:
    """The maximum of the rectified rows over each center's neighbours: (batch, centers, channels)."""
    batch, centers, count = (size_of(edges.neighbors, axis) for axis in range(3))
    rows = tf.reshape(edges.rows(rectified=True), [batch * centers, count, edges.channels])
    return tf.reshape(cloud_max(rows), [batch, centers, edges.channels])


def edge_gradients(gradients: Sequence[tf.Tensor]) -> list[tf.Tensor | None]:
    """Spreads the three gradients that a compiled op gives for edges over their four inputs."""
    return [gradients[0], gradients[1], None, gradients[2]]


@tf.RegisterGradient("PointasnlEdgeSums")
def _edge_sums_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    return library.input_gradients(op, *edge_gradients(library.run("edge_sums_grad", *op.inputs, gradient)))


@library.gradient_of_product("EdgeDense")
def _edge_dense_gradient(op: tf.Operation, gradient: tf.Tensor, by_sums: tf.Tensor) -> list[tf.Tensor | None]:
    *by_edges, by_kernel = library.run("edge_dense_grad", *op.inputs, op.outputs[0], gradient, by_sums)
    return library.input_gradients(op, *edge_gradients(by_edges), by_kernel)
