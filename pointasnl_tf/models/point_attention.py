"""The Point Attention Network (Feng et al., 2019), and the plain PointNet++ that its last ablation starts from."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.errors import InputError
from pointasnl_tf.layers import FeaturePropagation, LAEConv, PointNetCell, SpatialAttention
from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.block import NEIGHBORS, POINTS
from pointasnl_tf.models.network import Network, features_shape
from pointasnl_tf.ops.grouping import take
from pointasnl_tf.ops.sampling import thinned_count


class _AttentiveSegmenter(Network):
    """A stack of layers, numbered from 1, with spatial attention after some of them."""

    def add_attention(self, attention_after: Sequence[int], widths: Sequence[int], reduction: int) -> None:
        if not set(attention_after) <= set(range(1, len(widths) + 1)):
            raise InputError(f"attention_after must name layers from 1 to {len(widths)}, not {attention_after}")
        self.attention_after = tuple(sorted(set(attention_after)))
        self.attention_reduction = reduction
        self.attentions = [
            self.add(SpatialAttention, f"attention_{i}", [features_shape(widths[i - 1])], reduction)
            for i in self.attention_after
        ]

    def attend(self, number: int, features: tf.Tensor) -> tf.Tensor:
        if number not in self.attention_after:
            return features
        return self.attentions[self.attention_after.index(number)](features)

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return (*inputs_shape[:2], self.num_classes)


def _sample(points: tf.Tensor, stride: int) -> tf.Tensor:
    return ops.farthest_point_sample(points, thinned_count(points, stride))


@serializable
class PointAttentionSegmenter(_AttentiveSegmenter):
    """Seven `LAEConv` layers, over three downsamplings and three interpolations with skips, and one dense layer.

    It maps (batch, points, 3 + feature_channels + num_categories) to (batch, points, num_classes) logits. The paper
    gives no sizes: the defaults of `widths`, `radii`, `stride` and `attention_reduction` are ours.

    Args:
        num_classes: Logits for each point.
        feature_channels: Input channels after the position.
        widths: The channels of the seven layers.
        radii: Those of the four levels, finest first, in the units of the positions.
        stride: Points of one level for each of the next.
        search: As for `LAEConv`.
        per_bin: As for `LAEConv`.
        up_axis: As for `LAEConv`.
        attention_after: The layers, from 1 to 7, that a `SpatialAttention` follows.
        attention_reduction: Its `reduction`.
        num_categories: Trailing input channels, a shape's one-hot category, that join only at the dense layer.
        dropout_rate: That before the dense layer.
        l2: The weight of sum(kernel²) / 2 in the losses.
    """

    def __init__(
        self,
        num_classes: int = 13,
        feature_channels: int = 3,
        widths: Sequence[int] = (64, 128, 256, 512, 256, 256, 128),
        radii: Sequence[float] = (0.1, 0.2, 0.4, 0.8),
        stride: int = 4,
        search: str = "directional",
        per_bin: int = 1,
        up_axis: int = 2,
        attention_after: Sequence[int] = (3, 4, 5),
        attention_reduction: int = 8,
        num_categories: int = 0,
        dropout_rate: float = 0.5,
        l2: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, feature_channels, dropout_rate, l2, num_categories, **kwargs)
        if len(widths) != 7 or len(radii) != 4 or stride < 1:
            raise InputError(f"expected 7 widths, 4 radii and a positive stride, not {widths}, {radii} and {stride}")
        self.widths = tuple(widths)
        self.radii = tuple(radii)
        self.stride = stride
        self.search = search
        self.per_bin = per_bin
        self.up_axis = up_axis
        channels = [self.input_channels, *widths[:3], *(widths[i] + widths[5 - i] for i in (3, 4, 5))]
        self.convolutions = [
            self.add(
                LAEConv,
                f"lae_conv_{i + 1}",
                [POINTS, features_shape(channels[i])],
                widths[i],
                radius,
                search,
                per_bin,
                up_axis,
            )
            for i, radius in enumerate([*radii, *radii[2::-1]])
        ]
        self.add_attention(attention_after, widths, attention_reduction)
        self.dropout = self.add_dropout("dropout")
        self.logits = self.add_unit("logits", widths[-1] + num_categories, num_classes, slope=1, normalize=False)
        self.build()

    def embed(self, inputs: tf.Tensor, training: bool) -> list[tf.Tensor]:
        points, features, categories = self.split(inputs)
        skips: list[tuple[tf.Tensor, ...]] = []
        for number, convolution in enumerate(self.convolutions, 1):
            if number > 4:
                coarse_points, (points, skip, neighbors) = points, skips.pop()
                features = tf.concat([ops.interpolate(coarse_points, features, points), skip], axis=2)
            else:
                if number > 1:
                    samples = _sample(points, self.stride)
                    points, features = take(points, samples), take(features, samples)
                neighbors = convolution.find_neighbors(points)
            features = self.attend(number, convolution(points, features, neighbors=neighbors, training=training))
            if number < 4:
                skips.append((points, features, neighbors))
        return [self.dropout(features, training=training), *categories]


@serializable
class PointNet2Segmenter(_AttentiveSegmenter):
    """Single-scale PointNet++ (Qi et al., 2017): four set abstractions and four feature propagations.

    It maps (batch, points, 3 + feature_channels) to (batch, points, num_classes) logits.

    Args:
        num_classes: Logits for each point.
        feature_channels: Input channels after the position.
        radii: Those of the four levels' balls, in the units of the positions.
        attention_after: The layers, from 1 to 8, that a `SpatialAttention` follows.
        attention_reduction: Its `reduction`.
        dropout_rate: That before the last layer.
        l2: The weight of sum(kernel²) / 2 in the losses.
    """

    def __init__(
        self,
        num_classes: int = 13,
        feature_channels: int = 3,
        radii: Sequence[float] = (0.1, 0.2, 0.4, 0.8),
        attention_after: Sequence[int] = (),
        attention_reduction: int = 8,
        dropout_rate: float = 0.5,
        l2: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, feature_channels, dropout_rate, l2, **kwargs)
        if len(radii) != 4:
            raise InputError(f"expected 4 radii, not {radii}")
        self.radii = tuple(radii)
        channels = [self.input_channels]
        self.encoder, self.decoder = [], []
        for i, width in enumerate((32, 64, 128, 256), 1):
            shapes = [POINTS, features_shape(channels[-1]), POINTS, NEIGHBORS]
            self.encoder.append(self.add(PointNetCell, f"level_{i}", shapes, (width, width, 2 * width)))
            channels.append(2 * width)
        for i, widths in enumerate(((256, 256), (256, 256), (256, 128), (128, 128, 128)), 1):
            shapes = [POINTS, features_shape(channels[-1]), POINTS, features_shape(channels[4 - i])]
            self.decoder.append(self.add(FeaturePropagation, f"decoder_{i}", shapes, widths))
            channels.append(widths[-1])
        self.add_attention(attention_after, channels[1:], attention_reduction)
        self.head = self.add_unit("head", 128, 128)
        self.dropout = self.add_dropout("dropout")
        self.logits = self.add_unit("logits", 128, num_classes, slope=1, normalize=False)
        self.build()

    def embed(self, inputs: tf.Tensor, training: bool) -> tf.Tensor:
        points, features, _ = self.split(inputs)
        skips = []
        for number, (cell, radius) in enumerate(zip(self.encoder, self.radii, strict=True), 1):
            skips.append((points, features))
            centers = take(points, _sample(points, 8 if number == 1 else 4))
            neighbors = ops.ball_query(points, centers, radius, 32)
            points, features = (
                centers,
                self.attend(number, cell(points, features, centers, neighbors, training=training)),
            )
        for number, level in enumerate(self.decoder, 5):
            fine_points, skip = skips.pop()
            points, features = (
                fine_points,
                self.attend(number, level(points, features, fine_points, skip, training=training)),
            )
        return self.dropout(self.head(features, training=training), training=training)
