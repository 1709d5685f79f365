"""A segmenter of PointASNL's layers that is sized for a CPU and for minutes of training."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.layers.base import serializable
from pointasnl_tf.layers.local_shape import LocalShape
from pointasnl_tf.models.pointasnl import Level
from pointasnl_tf.models.segmenters import DeepPointASNLSegmenter, Segmenter


@serializable
class CompactPointASNLSegmenter(DeepPointASNLSegmenter):
    """The deep segmenter with a tenth of its weights, and two additions. It is ours, and in neither paper.

    - `LocalShape` joins the input's features.
    - Each point's own features pass through two units and are added to the stem's output. The stem describes a
      neighbourhood, from which a sharp rule, such as a class that ends at some height, is slow to learn.

    It maps (batch, points, 3 + feature_channels + num_categories) to (batch, points, num_classes) logits, and suits
    points that lie about 0.04 apart. See `Segmenter` for the arguments. Dropout, L2 and repulsion are off by default,
    and so are the nonlocal cells, which lowered the score on a few airborne tiles.
    """

    encoder_widths = ((32, 32, 64), (32, 32, 128), (64, 32, 128), (64, 32, 256))
    residual_widths = ((32, 64), (32, 128), (32, 128), (32, 256))
    decoder_widths = ((128, 128), (128, 128), (128, 128), (64, 64))

    def __init__(self, num_classes: int = 21, feature_channels: int = 3, **kwargs: Any) -> None:
        defaults: dict[str, Any] = {"dropout_rate": 0.0, "l2": 0.0, "repulsion_weight": 0.0, "use_nonlocal": False}
        super().__init__(num_classes, feature_channels, **defaults | kwargs)

    @classmethod
    def argument_names(cls) -> list[str]:
        return Segmenter.argument_names()

    def add_stem(self, channels: int) -> int:
        self.local_shape = LocalShape(dtype=self.variable_dtype, name="local_shape")
        channels += self.local_shape.channels
        width = super().add_stem(channels)
        self.own = self.add_units("own", channels, (width, width))
        return width

    def input_level(self, points: tf.Tensor, features: tf.Tensor, neighbors: tf.Tensor, training: bool) -> Level:
        own = features = tf.concat([features, self.local_shape(points, neighbors)], axis=2)
        for unit in self.own:
            own = unit(own, training=training)
        return points, own + super().input_level(points, features, neighbors, training)[1]
