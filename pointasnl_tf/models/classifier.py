"""PointASNL for shape classification."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.block import POINTS
from pointasnl_tf.layers.global_pooling import GlobalPooling
from pointasnl_tf.models.network import Network, features_shape


@serializable
class PointASNLClassifier(Network):
    """The release's `pointasnl_cls`: (batch, points, 3 + feature_channels) to (batch, num_classes) logits.

    Args:
        adaptive_sampling: Whether both levels shift their samples.
        l2: The weight of sum(kernel²) / 2 in `losses`.
    """

    def __init__(
        self,
        num_classes: int = 40,
        feature_channels: int = 3,
        adaptive_sampling: bool = True,
        dropout_rate: float = 0.6,
        l2: float = 1e-4,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, feature_channels, dropout_rate, l2, **kwargs)
        self.adaptive_sampling = adaptive_sampling
        shared = {"num_shift_neighbors": 12 if adaptive_sampling else 0}
        self.encoder = [
            self.add_level("level_1", self.input_channels, (64, 64, 128), num_centers=512, num_neighbors=32, **shared),
            self.add_level("level_2", 128, (128, 128, 256), num_centers=128, num_neighbors=64, **shared),
        ]
        self.poolings = [
            self.add(GlobalPooling, "pooling_1", [POINTS, features_shape(128)], (128, 256, 512)),
            self.add(GlobalPooling, "pooling_2", [POINTS, features_shape(256)], (256, 512, 1024)),
        ]
        self.head = self.add_units("head", 1024 + 512, (512, 256))
        self.dropouts = [self.add_dropout("dropout_0"), self.add_dropout("dropout_1")]
        self.logits = self.add_unit("logits", 256, num_classes, slope=1, normalize=False)
        self.build((None, None, 3 + feature_channels))

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return (inputs_shape[0], self.num_classes)

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        points, features = self.split(inputs)
        output: Any = []
        for level, pooling in zip(self.encoder, self.poolings, strict=True):
            points, features = level(points, features, training=training)
            output.insert(0, pooling(points, features, training=training))
        for unit, dropout in zip(self.head, self.dropouts, strict=True):
            output = dropout(unit(output, training=training), training=training)
        return self.logits(output)
