"""PointASNL for shape classification."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.layers.base import Shape, require_choice, serializable
from pointasnl_tf.layers.block import POINTS
from pointasnl_tf.layers.global_pooling import GlobalPooling
from pointasnl_tf.models.network import features_shape
from pointasnl_tf.models.pointasnl import PointASNL


@serializable
class PointASNLClassifier(PointASNL):
    """The original code's `pointasnl_cls`: (batch, points, 3 + feature_channels) to (batch, num_classes) logits.

    Args:
        num_classes: Logits for each shape.
        feature_channels: Input channels after the position.
        adaptive_sampling: True shifts the first two levels' samples by learned weights, "average" to the mean of their
            nearest neighbours, and False not at all.
        dropout_rate: That of the head.
        l2: The weight of sum(kernel²) / 2 in the losses.
        local_cell: "point_conv", "point_net" (PointNet++), "edge_conv" (DGCNN) or "none".
        use_nonlocal: Whether the levels have nonlocal cells.
        sampling: How the samples are picked before the shift: "farthest" or "random".
        thinning: 2 or 4 keeps only one in so many of each level's centers. 4 trains about 4 times as fast. The weights
            have the same shapes and meaning, so a thinned network can start the paper's.

    Example:
        ```python
        logits = pa.models.PointASNLClassifier(num_classes=4, feature_channels=0)(np.random.rand(2, 1024, 3))
        ```
    """

    def __init__(
        self,
        num_classes: int = 40,
        feature_channels: int = 3,
        adaptive_sampling: bool | str = True,
        dropout_rate: float = 0.6,
        l2: float = 1e-4,
        local_cell: str = "point_conv",
        use_nonlocal: bool = True,
        sampling: str = "farthest",
        thinning: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, feature_channels, dropout_rate, l2, **kwargs)
        self.set_variant(adaptive_sampling, local_cell, use_nonlocal, sampling)
        self.thinning = require_choice("thinning", thinning, (1, 2, 4))
        first = {"num_centers": 512 // thinning, "num_neighbors": 32, "num_shift_neighbors": 12}
        # Among fewer points, fewer neighbours span the same part of the shape.
        second = {
            "num_centers": 128 // thinning,
            "num_neighbors": 64 // thinning,
            "num_shift_neighbors": 12 // thinning,
        }
        self.encoder = [
            self.add_level("level_1", self.input_channels, (64, 64, 128), **first),
            self.add_level("level_2", 128, (128, 128, 256), **second),
        ]
        self.poolings = [
            self.add(GlobalPooling, "pooling_1", [POINTS, features_shape(128)], (128, 256, 512)),
            self.add(GlobalPooling, "pooling_2", [POINTS, features_shape(256)], (256, 512, 1024)),
        ]
        self.head = self.add_units("head", 1024 + 512, (512, 256))
        self.dropouts = [self.add_dropout("dropout_0"), self.add_dropout("dropout_1")]
        self.logits = self.add_unit("logits", 256, num_classes, slope=1, normalize=False)
        self.build()

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return (inputs_shape[0], self.num_classes)

    def embed(self, inputs: tf.Tensor, training: bool) -> tf.Tensor:
        points, features, _ = self.split(inputs)
        _, first, second = self.encode(points, features, training)
        output = [self.poolings[1](*second, training=training), self.poolings[0](*first, training=training)]
        for unit, dropout in zip(self.head, self.dropouts, strict=True):
            output = dropout(unit(output, training=training), training=training)
        return output
