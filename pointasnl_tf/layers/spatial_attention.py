"""The Point Attention Network's point-wise spatial attention."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.block import Block
from pointasnl_tf.ops.attention import attention


@serializable
class SpatialAttention(Block):
    """Lets every point attend to every other.

        output = features + gain * softmax(query(features) @ key(features).T) @ value(features)

    The gain is a learned scalar. That it starts at 0, and the `reduction`, are our choices, not the paper's.

    Args:
        reduction: How many times narrower the queries and keys are than the features.
        l2: The weight of sum(kernel²) / 2 in the losses.

    Call arguments:
        features: (batch, points, channels)

    Returns:
        (batch, points, channels)
    """

    def __init__(self, reduction: int = 8, l2: float = 0.0, **kwargs: Any) -> None:
        super().__init__(l2, **kwargs)
        if reduction < 1:
            raise InputError(f"reduction must be positive, not {reduction}")
        self.reduction = reduction

    def build(self, features_shape: Any) -> None:
        channels = features_shape[-1]
        width = max(channels // self.reduction, 1)
        self.query = self.add_unit("query", channels, width, slope=1, normalize=False)
        self.key_value = self.add_unit("key_value", channels, width + channels, slope=1, normalize=False)
        self.gain = self.add_weight((), "zeros", autocast=False, name="gain")

    def compute_output_shape(self, features_shape: Shape) -> Shape:
        return features_shape

    def call(self, features: tf.Tensor) -> tf.Tensor:
        attended = attention(self.query(features), self.key_value(features), features.shape[2], 1.0)
        return features + self.gain.value * attended
