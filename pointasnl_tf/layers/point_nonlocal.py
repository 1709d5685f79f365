"""PointASNL's point nonlocal cell."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.block import Block
from pointasnl_tf.ops import precision
from pointasnl_tf.ops.attention import attention
from pointasnl_tf.ops.dense import dense, dense_with_sums


@serializable
class PointNonLocal(Block):
    """Lets every center attend to every point of its level (PointASNL, eq. 7 and 8).

        output = project(softmax(query(center_features) @ key(features).T / sqrt(width)) @ value(features))

    Args:
        units: Output channels.
        l2: The weight of sum(kernel²) / 2 in the losses.

    Call arguments:
        center_features: (batch, centers, channels)
        features: (batch, points, channels)

    Returns:
        (batch, centers, units)
    """

    def __init__(self, units: int, l2: float = 0.0, **kwargs: Any) -> None:
        super().__init__(l2, **kwargs)
        self.units = units

    def build(self, center_features_shape: Any, features_shape: Any) -> None:
        self.width = max(32, features_shape[-1] // 2)
        self.key_value = self.add_unit("key_value", features_shape[-1], 2 * self.width, slope=1)
        self.query = self.add_unit("query", center_features_shape[-1], self.width, slope=1)
        self.project = self.add_unit("project", self.width, self.units)

    def compute_output_shape(self, center_features_shape: Shape, features_shape: Shape) -> Shape:
        return (*center_features_shape[:2], self.units)

    def call(self, center_features: tf.Tensor, features: tf.Tensor, training: bool = False) -> tf.Tensor:
        with precision.use("exact"):  # They start with the center's position.
            queries = self.query(center_features, training=training)
        if features.shape[2] < self.width:
            attended = self._attend_to_features(queries, features, training)
        else:
            attended = attention(queries, self.key_value(features, training=training), self.width, self.width**-0.5)
        return self.project(attended, training=training)

    def attention_weights(self, center_features: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
        """The (batch, centers, points) softmax itself, which `call` never stores."""
        keys = self.key_value(features)[:, :, : self.width]
        return tf.nn.softmax(tf.matmul(self.query(center_features), keys, transpose_b=True) * self.width**-0.5)

    def _attend_to_features(self, queries: tf.Tensor, features: tf.Tensor, training: bool) -> tf.Tensor:
        """The same, with less arithmetic where the features are narrower than the keys and values made from them.

        The keys' map moves to the queries, since a softmax ignores its shift, and the values' map after the average.
        """
        kernel = self.key_value.read_kernel()
        affine = self.key_value.affine(training, lambda: dense_with_sums([features], kernel)[1])
        key_kernel, value_kernel = tf.split(kernel, 2, axis=1)
        key_affine, value_affine = tf.split(affine, 2, axis=1)
        queries = dense([queries], tf.transpose(key_kernel * key_affine[0]))
        averages = attention(queries, features, features.shape[2], self.width**-0.5)
        return dense([averages], value_kernel, affine=value_affine)
