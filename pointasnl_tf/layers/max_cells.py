"""The local cells of PointNet++ and DGCNN, which PointASNL's ablations put in PointConv's place."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.block import Block, as_widths
from pointasnl_tf.ops import precision
from pointasnl_tf.ops.dense import dense
from pointasnl_tf.ops.edges import Edges, edge_max, edge_sums


class _MaxCell(Block):
    def __init__(self, widths: Sequence[int], l2: float = 0.0, **kwargs: Any) -> None:
        super().__init__(l2, **kwargs)
        self.widths = as_widths(widths)

    def pool(self, edges: Edges, training: bool) -> tf.Tensor:
        """The rest of the mlp after its first unit, and the maximum."""
        for unit in self.mlp[1:]:
            edges = unit.on_edges(edges, training)
        return edge_max(edges)


@serializable
class PointNetCell(_MaxCell):
    """PointNet++'s local cell: output = max over neighbours of mlp([offset, neighbour's features]).

    It is called like `PointConv`, and gives the same shape.

    Args:
        widths: The channels of the mlp's units.
        l2: The weight of sum(kernel²) / 2 in the losses.
    """

    def build(self, points_shape: Shape, features_shape: Any, centers_shape: Shape, neighbors_shape: Shape) -> None:
        self.mlp = self.add_units("mlp", 3 + features_shape[-1], self.widths)

    def compute_output_shape(
        self, points_shape: Shape, features_shape: Shape, centers_shape: Shape, neighbors_shape: Shape
    ) -> Shape:
        return (*neighbors_shape[:2], self.widths[-1])

    def call(
        self, points: tf.Tensor, features: tf.Tensor, centers: tf.Tensor, neighbors: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        return self.pool(self.mlp[0].on_neighbors([points, features], centers, neighbors, training), training)


@serializable
class EdgeConv(_MaxCell):
    """DGCNN's local cell: output = max over neighbours of mlp([neighbour's features - center's, center's]).

    Args:
        widths: The channels of the mlp's units.
        l2: The weight of sum(kernel²) / 2 in the losses.

    Call arguments:
        features: (batch, points, channels)
        center_features: (batch, centers, channels)
        neighbors: (batch, centers, k)

    Returns:
        (batch, centers, widths[-1])
    """

    def build(self, features_shape: Any, center_features_shape: Shape, neighbors_shape: Shape) -> None:
        self.mlp = self.add_units("mlp", 2 * features_shape[-1], self.widths)

    def compute_output_shape(
        self, features_shape: Shape, center_features_shape: Shape, neighbors_shape: Shape
    ) -> Shape:
        return (*neighbors_shape[:2], self.widths[-1])

    def call(
        self, features: tf.Tensor, center_features: tf.Tensor, neighbors: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        first = self.mlp[0]
        of_difference, of_center = tf.split(first.read_kernel(), 2)
        with precision.use("exact"):  # The features may start with positions.
            terms = dense([features], of_difference), dense([center_features], of_difference - of_center)
        edges = Edges(*terms, neighbors)
        return self.pool(edges._replace(affine=first.affine(training, lambda: edge_sums(edges))), training)
