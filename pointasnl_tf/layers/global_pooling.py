"""One feature vector for a whole cloud."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.block import Block, as_widths
from pointasnl_tf.ops.grouping import cloud_max


@serializable
class GlobalPooling(Block):
    """PointNet's summary of a cloud: output = max over points of mlp([points, features]).

    Args:
        widths: The channels of the mlp's units.
        l2: The weight of sum(kernel²) / 2 in the losses.

    Call arguments:
        points: (batch, points, 3)
        features: (batch, points, channels)

    Returns:
        (batch, widths[-1])
    """

    def __init__(self, widths: Sequence[int], l2: float = 0.0, **kwargs: Any) -> None:
        super().__init__(l2, **kwargs)
        self.widths = as_widths(widths)

    def build(self, points_shape: Shape, features_shape: Any) -> None:
        self.mlp = self.add_units("mlp", 3 + features_shape[-1], self.widths)

    def compute_output_shape(self, points_shape: Shape, features_shape: Shape) -> Shape:
        return (points_shape[0], self.widths[-1])

    def call(self, points: tf.Tensor, features: tf.Tensor, training: bool = False) -> tf.Tensor:
        output = [points, features]
        for unit in self.mlp:
            output = unit(output, training=training)
        return cloud_max(output)
