"""The two ways from a coarse level back to a finer one."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.block import Block, as_widths
from pointasnl_tf.layers.point_conv import WEIGHT_CHANNELS, point_conv_fans
from pointasnl_tf.layers.point_nonlocal import PointNonLocal
from pointasnl_tf.layers.unit import add_kernel
from pointasnl_tf.ops import precision
from pointasnl_tf.ops.dense import dense
from pointasnl_tf.ops.edges import Edges
from pointasnl_tf.ops.point_conv import interpolated_point_conv, point_conv


class _Upsampling(Block):
    def __init__(self, widths: Sequence[int], use_nonlocal: bool = False, l2: float = 0.0, **kwargs: Any) -> None:
        super().__init__(l2, **kwargs)
        self.widths = as_widths(widths)
        self.use_nonlocal = use_nonlocal

    def add_nonlocal_cell(self, coarse_features_shape: Shape, features_shape: Shape) -> None:
        if self.use_nonlocal:
            shapes = [features_shape, coarse_features_shape]
            self.nonlocal_cell = self.add(PointNonLocal, "nonlocal_cell", shapes, self.widths[0])

    def plus_nonlocal(
        self, local: tf.Tensor, coarse_features: tf.Tensor, features: tf.Tensor, training: bool
    ) -> tf.Tensor:
        return local + self.nonlocal_cell(features, coarse_features, training=training) if self.use_nonlocal else local

    def compute_output_shape(
        self, coarse_points_shape: Shape, coarse_features_shape: Shape, points_shape: Shape, features_shape: Shape
    ) -> Shape:
        return (*points_shape[:2], self.widths[-1])


@serializable
class DecoderLevel(_Upsampling):
    """Interpolates coarse features to the fine points, and applies a PointConv there (PointASNL, fig. 4).

        Y = [positions, interpolated features] of each fine point's neighbours
        output = mlp([project(flatten(Y.T @ weight_net(offsets))), features])

    Args:
        widths: The channels of `project`, and then those of the mlp's units, of which there is at least one.
        use_nonlocal: Whether `project` also gets a nonlocal cell in which the fine points attend to the coarse ones.
        num_neighbors: Nearest fine points in each neighbourhood.
        l2: The weight of sum(kernel²) / 2 in the losses.

    Call arguments:
        coarse_points: (batch, coarse points, 3)
        coarse_features: (batch, coarse points, channels)
        points: (batch, points, 3)
        features: (batch, points, channels), from the encoder.

    Returns:
        (batch, points, widths[-1])
    """

    def __init__(
        self, widths: Sequence[int], use_nonlocal: bool = False, num_neighbors: int = 16, l2: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(widths, use_nonlocal, l2, **kwargs)
        if len(widths) < 2:
            raise InputError(f"widths must hold the projection's width and at least one more, not {widths}")
        self.num_neighbors = num_neighbors

    def build(
        self, coarse_points_shape: Shape, coarse_features_shape: Any, points_shape: Shape, features_shape: Any
    ) -> None:
        channels, units = coarse_features_shape[-1], self.widths[0]
        fans = point_conv_fans(3 + channels, units)
        self.weight_net = self.add_unit("weight_net", 3, WEIGHT_CHANNELS)
        # The projection's kernel is kept in two parts: `project` has the rows for Y's positions, and this the rest.
        self.feature_kernel = add_kernel(self, "feature_kernel", (channels, WEIGHT_CHANNELS * units), fans, self.l2)
        self.project = self.add_unit("project", 3 * WEIGHT_CHANNELS, units, fans=fans)
        self.add_nonlocal_cell(coarse_features_shape, features_shape)
        self.mlp = self.add_units("mlp", units + features_shape[-1], self.widths[1:])

    def call(
        self,
        coarse_points: tf.Tensor,
        coarse_features: tf.Tensor,
        points: tf.Tensor,
        features: tf.Tensor,
        training: bool = False,
    ) -> tf.Tensor:
        neighbors = ops.knn(points, points, self.num_neighbors)[1]
        weights = self.weight_net.on_neighbors([points], points, neighbors, training)
        sources, shares = ops.interpolation_weights(coarse_points, points)
        kernel = tf.convert_to_tensor(self.feature_kernel.value)
        from_features = interpolated_point_conv(coarse_features, sources, shares, weights, kernel)
        with precision.use("exact"):
            from_positions = point_conv(Edges(points, tf.zeros_like(points), neighbors), weights)
            local = self.project(from_positions, addend=from_features, training=training)
        output = [self.plus_nonlocal(local, coarse_features, features, training), features]
        for unit in self.mlp:
            output = unit(output, training=training)
        return output


@serializable
class FeaturePropagation(_Upsampling):
    """PointNet++'s decoder level: output = mlp([interpolated coarse features, features]).

    It is called like `DecoderLevel`, and gives the same shape.

    Args:
        widths: The channels of the mlp's units.
        use_nonlocal: Whether its first unit also gets a nonlocal cell in which fine points attend to coarse ones.
        l2: The weight of sum(kernel²) / 2 in the losses.
    """

    def build(
        self, coarse_points_shape: Shape, coarse_features_shape: Any, points_shape: Shape, features_shape: Any
    ) -> None:
        channels, units = coarse_features_shape[-1], self.widths[0]
        fans = channels + features_shape[-1] + units
        # The first unit's rows for the coarse features. They apply before interpolation, to fewer points.
        self.feature_kernel = add_kernel(self, "feature_kernel", (channels, units), fans, self.l2)
        self.project = self.add_unit("project", features_shape[-1], units, fans=fans)
        self.add_nonlocal_cell(coarse_features_shape, features_shape)
        self.mlp = self.add_units("mlp", units, self.widths[1:])

    def call(
        self,
        coarse_points: tf.Tensor,
        coarse_features: tf.Tensor,
        points: tf.Tensor,
        features: tf.Tensor,
        training: bool = False,
    ) -> tf.Tensor:
        projected = dense([coarse_features], tf.convert_to_tensor(self.feature_kernel.value))
        local = self.project(features, addend=ops.interpolate(coarse_points, projected, points), training=training)
        output = self.plus_nonlocal(local, coarse_features, features, training)
        for unit in self.mlp:
            output = unit(output, training=training)
        return output
