"""What all networks share."""

from typing import Any

import keras
import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Shape
from pointasnl_tf.layers.block import Block
from pointasnl_tf.layers.dropout import Dropout
from pointasnl_tf.models.repeatable import RepeatableModel


def features_shape(channels: int) -> Shape:
    return (None, None, channels)


FOURIER_FREQUENCIES = (4.0, 10.0, 25.0)  # For features that vary by about 1.


class Network(Block, RepeatableModel):
    """Takes (batch, points, 3 + feature_channels), positions first, and gives logits. It is built when it is made.

    `network(inputs, embeddings=True)` gives the features before the last layer, for clustering or a head of your own.
    """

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
            raise InputError(f"num_classes must be positive, not {num_classes}")
        if min(feature_channels, num_categories) < 0:
            raise InputError(
                f"feature_channels and num_categories must not be negative: {feature_channels, num_categories}"
            )
        self.num_classes = num_classes
        self.feature_channels = feature_channels
        self.num_categories = num_categories
        self.dropout_rate = dropout_rate
        self.input_channels = feature_channels or 3  # With no features, the positions serve as features too.

    def build(self, inputs_shape: Shape | None = None) -> None:
        """Does nothing: the constructor has made every variable."""

    def compute_output_spec(self, inputs: keras.KerasTensor, training: bool = False, embeddings: bool = False) -> Any:
        shape = self.compute_output_shape(inputs.shape)
        return keras.KerasTensor(
            (*shape[:-1], self.logits.kernel.shape[0]) if embeddings else shape, self.variable_dtype
        )

    def call(self, inputs: tf.Tensor, training: bool = False, embeddings: bool = False) -> tf.Tensor:
        """The logits or, with `embeddings`, what the last layer makes them from."""
        features = self.embed(inputs, training)
        return tf.concat(tf.nest.flatten(features), axis=-1) if embeddings else self.logits(features)

    def embed(self, inputs: tf.Tensor, training: bool) -> tf.Tensor | list[tf.Tensor]:
        """All of the network but its last layer, `logits`. A list stands for its tensors joined."""
        raise NotImplementedError

    def add_dropout(self, name: str) -> Dropout:
        return Dropout(self.dropout_rate, dtype=self.dtype_policy, name=name)

    def split(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
        """Positions, features, and a list that holds the categories if there are any."""
        sizes = {"coordinates": 3, "features": self.feature_channels, "categories": self.num_categories}
        shape = [None, None, sum(sizes.values())]
        if not inputs.shape.is_compatible_with(shape):
            channels = " and ".join(f"{size} {name}" for name, size in sizes.items() if size)
            raise InputError(f"inputs must have shape (batch, points, {shape[2]}), {channels}, not {inputs.shape}")
        points, features, categories = tf.split(tf.ensure_shape(inputs, shape), list(sizes.values()), axis=2)
        return points, features if self.feature_channels else points, [categories] if self.num_categories else []
