"""A segmenter of PointASNL's layers that is sized for a CPU and for minutes of training."""

from typing import Any, Self

import tensorflow as tf

from pointasnl_tf.layers.base import serializable
from pointasnl_tf.layers.local_shape import LocalShape
from pointasnl_tf.models.network import FOURIER_FREQUENCIES
from pointasnl_tf.models.pointasnl import Level
from pointasnl_tf.models.segmenters import DeepPointASNLSegmenter, Segmenter


@serializable
class CompactPointASNLSegmenter(DeepPointASNLSegmenter):
    """The deep segmenter with a tenth of its weights, and three additions. It is ours, and in neither paper.

    - `LocalShape` joins the input's features.
    - Each point's own features pass through two units and are added to the stem's output. The stem describes a
      neighbourhood, from which a sharp rule, such as a class that ends at some height, is slow to learn.
    - The head also takes Fourier features, which sharpen such rules further. The encoder does not: it would learn to
      recognise the training scenes by them.

    It maps (batch, points, 3 + feature_channels + num_categories) to (batch, points, num_classes) logits, and suits
    points that lie about 0.04 apart, with features that vary by about 1.

    Args:
        num_classes: Logits for each point.
        feature_channels: Input channels after the position.
        feature_waves: Whether the head takes the sine and cosine of 4, 10 and 25 times each feature.
        **kwargs: Those of `Segmenter`. Dropout, L2, repulsion and the nonlocal cells are off by default.
    """

    encoder_widths = ((32, 32, 64), (32, 32, 128), (64, 32, 128), (64, 32, 256))
    residual_widths = ((32, 64), (32, 128), (32, 128), (32, 256))
    decoder_widths = ((128, 128), (128, 128), (128, 128), (64, 64))

    def __init__(
        self, num_classes: int = 21, feature_channels: int = 3, feature_waves: bool = True, **kwargs: Any
    ) -> None:
        self.feature_waves = feature_waves
        defaults: dict[str, Any] = {"dropout_rate": 0.0, "l2": 0.0, "repulsion_weight": 0.0, "use_nonlocal": False}
        super().__init__(num_classes, feature_channels, **defaults | kwargs)

    @classmethod
    def argument_names(cls) -> list[str]:
        return [*Segmenter.argument_names(), "feature_waves"]

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return super().from_config({"feature_waves": False} | config)  # Format 1 may leave it out.

    @property
    def late_channels(self) -> int:
        return self.num_categories + self.feature_waves * 2 * len(FOURIER_FREQUENCIES) * self.input_channels

    def split(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
        points, features, late = super().split(inputs)
        if self.feature_waves:
            angles = tf.concat([features * frequency for frequency in FOURIER_FREQUENCIES], axis=2)
            late += [tf.sin(angles), tf.cos(angles)]
        return points, features, late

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
