"""PointASNL's local cell."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.block import Block
from pointasnl_tf.ops.point_conv import point_conv

WEIGHT_CHANNELS = 32


def point_conv_fans(channels: int, units: int) -> int:
    """The original code stores this kernel as a (1, channels) convolution, whose fans both count the channels."""
    return channels * (WEIGHT_CHANNELS + units)


@serializable
class PointConv(Block):
    """A convolution over each center's neighbours, with weights that depend on their offsets (PointASNL, section 3.2).

        Y = mlp([offsets, neighbours' positions, neighbours' features])
        output = project(flatten(Y.T @ weight_net(offsets)))

    Args:
        widths: The channels of the mlp's units, of which there is at least one, and then the output's.
        l2: The weight of sum(kernel²) / 2 in the losses.

    Call arguments:
        points: (batch, points, 3)
        features: (batch, points, channels)
        centers: (batch, centers, 3)
        neighbors: (batch, centers, k)

    Returns:
        (batch, centers, widths[-1])
    """

    def __init__(self, widths: Sequence[int], l2: float = 0.0, **kwargs: Any) -> None:
        super().__init__(l2, **kwargs)
        if len(widths) < 2:
            raise InputError(f"widths must hold at least one hidden width and the output's, not {widths}")
        self.widths = tuple(widths)

    def build(self, points_shape: Shape, features_shape: Any, centers_shape: Shape, neighbors_shape: Shape) -> None:
        channels, units = self.widths[-2:]
        self.mlp = self.add_units("mlp", 6 + features_shape[-1], self.widths[:-1])
        self.weight_net = self.add_unit("weight_net", 3, WEIGHT_CHANNELS)
        self.project = self.add_unit(
            "project", channels * WEIGHT_CHANNELS, units, fans=point_conv_fans(channels, units)
        )

    def compute_output_shape(
        self, points_shape: Shape, features_shape: Shape, centers_shape: Shape, neighbors_shape: Shape
    ) -> Shape:
        return (*centers_shape[:2], self.widths[-1])

    def call(
        self, points: tf.Tensor, features: tf.Tensor, centers: tf.Tensor, neighbors: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        weights = self.weight_net.on_neighbors([points], centers, neighbors, training)
        first, *others = self.mlp
        values = first.on_neighbors([points, points, features], centers, neighbors, training)
        # With its statistics known beforehand, the last unit's rows need not leave the cache.
        fused = others.pop() if others and not others[-1].uses_batch_statistics(training) else None
        for unit in others:
            values = unit.on_edges(values, training)
        product = point_conv(values, weights, *((fused.read_kernel(), fused.affine()) if fused else ()))
        return self.project(product, training=training)
