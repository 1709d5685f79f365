"""Several networks that vote."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Layer, Shape, serializable


@serializable
class Ensemble(Layer, keras.Model):
    """Gives the logarithm of its members' mean probabilities, such as those of several checkpoints of one run.

    Args:
        members: Networks that take the same inputs.
        num_classes: How many of each one's last outputs count. Any before them, such as "unlabelled", are dropped.
    """

    def __init__(self, members: Sequence[keras.Model], num_classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        inputs = {(member.feature_channels, getattr(member, "num_categories", 0)) for member in members}
        if len(inputs) != 1 or min(member.num_classes for member in members) < num_classes:
            raise InputError(f"members must be networks with the same inputs, and {num_classes} outputs or more")
        self.members = list(members)
        self.num_classes = num_classes
        self.feature_channels, self.num_categories = inputs.pop()
        self.supports_jit = all(member.supports_jit for member in members)
        self.built = True

    @property
    def reach(self) -> float | None:
        """How far its members look, if each sees only a point's surroundings."""
        reaches = [getattr(member, "reach", None) or 0.0 for member in self.members]
        return max(reaches) if all(reaches) else None

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return (*self.members[0].compute_output_shape(inputs_shape)[:-1], self.num_classes)

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        logits = tf.stack([member(inputs, training=training)[..., -self.num_classes :] for member in self.members])
        return tf.nn.log_softmax(tf.reduce_logsumexp(tf.nn.log_softmax(logits), axis=0))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"members": [keras.saving.serialize_keras_object(each) for each in self.members]}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return super().from_config(config | {"members": keras.saving.deserialize_keras_object(config["members"])})
