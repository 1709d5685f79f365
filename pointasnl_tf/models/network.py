"""What all networks share."""

from typing import Any

import keras
import tensorflow as tf

from pointasnl_tf.layers.base import Shape
from pointasnl_tf.layers.block import POINTS, Block
from pointasnl_tf.layers.dropout import Dropout
from pointasnl_tf.layers.encoder_level import EncoderLevel


def features_shape(channels: int) -> Shape:
    return (None, None, channels)


class Network(Block, keras.Model):
    """Takes (batch, points, 3 + feature_channels), positions first, and gives logits. It is built when it is made."""

    def __init__(self, num_classes: int, feature_channels: int, dropout_rate: float, l2: float, **kwargs: Any) -> None:
        super().__init__(l2, **kwargs)
        if num_classes < 1:
            raise ValueError(f"num_classes must be positive, not {num_classes}")
        if feature_channels < 0:
            raise ValueError(f"feature_channels must not be negative, and is {feature_channels}")
        self.num_classes = num_classes
        self.feature_channels = feature_channels
        self.dropout_rate = dropout_rate
        self.input_channels = feature_channels or 3  # With no features, the positions serve as features too.

    def build(self, inputs_shape: Shape | None = None) -> None:
        """Does nothing: the constructor has made every variable."""

    def add_level(self, name: str, channels: int, widths: tuple[int, ...], **kwargs: Any) -> EncoderLevel:
        return self.add(EncoderLevel, name, [POINTS, features_shape(channels)], widths, **kwargs)

    def add_dropout(self, name: str) -> Dropout:
        return Dropout(self.dropout_rate, dtype=self.dtype_policy, name=name)

    def split(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Positions and features."""
        width = 3 + self.feature_channels
        if not inputs.shape.is_compatible_with([None, None, width]):
            raise ValueError(
                f"inputs must have shape (batch, points, {width}), 3 coordinates and {self.feature_channels} "
                f"features, not {inputs.shape}"
            )
        if not self.feature_channels:
            inputs = tf.ensure_shape(inputs, POINTS)
            return inputs, inputs
        points, features = tf.split(inputs, [3, self.feature_channels], axis=2)
        return points, features
