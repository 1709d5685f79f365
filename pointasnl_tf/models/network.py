"""What all networks share."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.layers.base import Shape
from pointasnl_tf.layers.block import Block
from pointasnl_tf.layers.dropout import Dropout
from pointasnl_tf.models.repeatable import RepeatableModel


def features_shape(channels: int) -> Shape:
    return (None, None, channels)


class Network(Block, RepeatableModel):
    """Takes (batch, points, 3 + feature_channels), positions first, and gives logits. It is built when it is made."""

    def __init__(
        self,
        num_classes: int,
        feature_channels: int,
        dropout_rate: float,
        l2: float,
        num_categories: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(l2, **kwargs)
        if num_classes < 1:
            raise ValueError(f"num_classes must be positive, not {num_classes}")
        if min(feature_channels, num_categories) < 0:
            raise ValueError(
                f"feature_channels and num_categories must not be negative: {feature_channels, num_categories}"
            )
        self.num_classes = num_classes
        self.feature_channels = feature_channels
        self.num_categories = num_categories
        self.dropout_rate = dropout_rate
        self.input_channels = feature_channels or 3  # With no features, the positions serve as features too.

    def build(self, inputs_shape: Shape | None = None) -> None:
        """Does nothing: the constructor has made every variable."""

    def add_dropout(self, name: str) -> Dropout:
        return Dropout(self.dropout_rate, dtype=self.dtype_policy, name=name)

    def split(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
        """Positions, features, and a list that holds the categories if there are any."""
        sizes = {"coordinates": 3, "features": self.feature_channels, "categories": self.num_categories}
        shape = [None, None, sum(sizes.values())]
        if not inputs.shape.is_compatible_with(shape):
            channels = " and ".join(f"{size} {name}" for name, size in sizes.items() if size)
            raise ValueError(f"inputs must have shape (batch, points, {shape[2]}), {channels}, not {inputs.shape}")
        points, features, categories = tf.split(tf.ensure_shape(inputs, shape), list(sizes.values()), axis=2)
        return points, features if self.feature_channels else points, [categories] if self.num_categories else []
