"""PointASNL's adaptive sampling."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.block import Block
from pointasnl_tf.ops import precision
from pointasnl_tf.ops.attention import group_attention, softmax_pool
from pointasnl_tf.ops.grouping import take


@serializable
class AdaptiveSampling(Block):
    """Moves each sample to a learned average of its neighbours (PointASNL, section 3.1).

    With X the neighbours' positions, G = [X, their features] and H = [X - X of the first neighbour, G]:

        attended = softmax(query(H) @ key(H).T / sqrt(width)) @ value(H)
        weights = softmax over the neighbours of mlp(attended)
        center = sum(weights[0] * X),  center_features = sum(weights[1:] * G)

    Args:
        l2: The weight of sum(kernel²) / 2 in the losses.

    Call arguments:
        points: (batch, points, 3)
        features: (batch, points, channels)
        neighbors: (batch, centers, k), nearest first.

    Returns:
        centers (batch, centers, 3) and center_features (batch, centers, 3 + channels)
    """

    def build(self, points_shape: Shape, features_shape: Any, neighbors_shape: Shape) -> None:
        channels = 3 + features_shape[-1]
        width = max(32, channels // 2)
        self.key_value = self.add_unit("key_value", 3 + channels, 2 * width, slope=1)
        self.query = self.add_unit("query", 3 + channels, width, slope=1)
        self.hidden = self.add_unit("hidden", width, 32)
        self.logits = self.add_unit("logits", 32, 1 + channels, slope=1)

    def compute_output_shape(
        self, points_shape: Shape, features_shape: Any, neighbors_shape: Shape
    ) -> tuple[Shape, Shape]:
        return (*neighbors_shape[:2], 3), (*neighbors_shape[:2], 3 + features_shape[-1])

    @precision.use("exact")
    def call(
        self, points: tf.Tensor, features: tf.Tensor, neighbors: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        values = tf.concat([points, points, features], axis=2)
        samples = take(points, neighbors[:, :, 0])
        queries = self.query.on_neighbors([values], samples, neighbors, training)
        memory = self.key_value.on_neighbors([values], samples, neighbors, training)
        hidden = self.hidden(group_attention(queries, memory, queries.channels**-0.5), training=training)
        logits = self.logits.on_rows(hidden, neighbors, training)
        centers, center_features = tf.split(softmax_pool(values, logits), [3, values.shape[2] - 3], axis=2)
        return centers, center_features
