"""PointASNL for semantic segmentation."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.block import POINTS
from pointasnl_tf.layers.decoder_level import DecoderLevel, FeaturePropagation
from pointasnl_tf.layers.repulsion import repulsion_loss
from pointasnl_tf.models.network import Network, features_shape

Level = tuple[tf.Tensor, tf.Tensor]  # Positions and features.

# Stride, neighbours that adaptive sampling averages, and widths.
_ENCODER = ((8, 8, (32, 32, 64)), (4, 4, (64, 64, 128)), (4, 0, (128, 128, 256)), (2, 0, (256, 256, 512)))
_DECODER = ((512, 512), (256, 256), (256, 128), (128, 128, 128))


class Segmenter(Network):
    """An encoder of four levels, a decoder back to the input points, and a head.

    The release counts the cross-entropy twice. These defaults suit a loss that counts it once.

    Args:
        adaptive_sampling: Whether the first two levels shift their samples.
        l2: The weight of sum(kernel²) / 2 in `losses`.
        repulsion_weight, repulsion_radius: Of `repulsion_loss` on the first level's centers, in `losses` too.
    """

    def __init__(
        self,
        num_classes: int = 21,
        feature_channels: int = 3,
        adaptive_sampling: bool = True,
        dropout_rate: float = 0.5,
        l2: float = 5e-5,
        repulsion_weight: float = 0.005,
        repulsion_radius: float = 0.07,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, feature_channels, dropout_rate, l2, **kwargs)
        self.adaptive_sampling = adaptive_sampling
        self.repulsion_weight = repulsion_weight
        self.repulsion_radius = repulsion_radius
        self.add_layers()
        self.dropout = self.add_dropout("dropout")
        self.logits = self.add_unit("logits", 128, num_classes, slope=1, normalize=False)
        self.build((None, None, 3 + feature_channels))

    def add_layers(self) -> None:
        raise NotImplementedError

    def encode(self, points: tf.Tensor, features: tf.Tensor, training: bool) -> list[Level]:
        """The five levels that the decoder reads, from the input points to the coarsest."""
        raise NotImplementedError

    def add_body(self, channels: int, decoder_level: type, head_slope: float) -> None:
        """Adds the encoder, the decoder and the head, for input points with this many channels."""
        widths = [channels, *(level_widths[-1] for _, _, level_widths in _ENCODER)]
        self.encoder = [
            self.add_level(
                f"level_{i + 1}",
                widths[i],
                level_widths,
                stride=stride,
                num_shift_neighbors=shift * self.adaptive_sampling,
            )
            for i, (stride, shift, level_widths) in enumerate(_ENCODER)
        ]
        self.decoder = []
        coarse = widths.pop()
        for i, level_widths in enumerate(_DECODER):
            shapes = [POINTS, features_shape(coarse), POINTS, features_shape(widths.pop())]
            self.decoder.append(self.add(decoder_level, f"decoder_{i + 1}", shapes, level_widths))
            coarse = level_widths[-1]
        self.head = self.add_unit("head", coarse, 128, slope=head_slope, unbiased=False)

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return (*inputs_shape[:2], self.num_classes)

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        levels = self.encode(*self.split(inputs), training)
        if self.repulsion_weight:
            self.add_loss(self.repulsion_weight * repulsion_loss(levels[1][0], self.repulsion_radius))
        points, features = levels.pop()
        for decoder_level in self.decoder:
            fine_points, fine_features = levels.pop()
            features = decoder_level(points, features, fine_points, fine_features, training=training)
            points = fine_points
        return self.logits(self.dropout(self.head(features, training=training), training=training))


@serializable
class PointASNLSegmenter(Segmenter):
    """The release's `pointasnl_sem_seg`: (batch, points, 3 + feature_channels) to (batch, points, num_classes) logits.

    See `Segmenter` for the arguments.
    """

    def add_layers(self) -> None:
        self.add_body(self.input_channels, DecoderLevel, head_slope=0.0)

    def encode(self, points: tf.Tensor, features: tf.Tensor, training: bool) -> list[Level]:
        levels = [(points, features)]
        for level in self.encoder:
            levels.append(level(*levels[-1], training=training))
        return levels


@serializable
class DeepPointASNLSegmenter(Segmenter):
    """The release's `pointasnl_sem_seg_res`: a second local cell at every level, and a plain decoder.

    It maps (batch, points, 3 + feature_channels) to (batch, points, num_classes) logits. See `Segmenter` for the
    arguments.
    """

    def add_layers(self) -> None:
        self.stem = self.add_level("stem", self.input_channels, (16, 16, 32), use_nonlocal=False)
        self.add_body(32, FeaturePropagation, head_slope=0.2)
        self.residuals = [
            self.add_level("residual_1", 32, (64, 64), stride=8, use_nonlocal=False),
            *(
                self.add_level(f"residual_{i}", n, (n, n), use_nonlocal=False)
                for i, n in ((2, 128), (3, 256), (4, 512))
            ),
        ]

    def encode(self, points: tf.Tensor, features: tf.Tensor, training: bool) -> list[Level]:
        known = self.stem.find_neighbors(points)
        levels = [self.stem(points, features, neighbors=known, training=training)]
        points, features = levels[0]
        for i, (level, residual) in enumerate(zip(self.encoder, self.residuals, strict=True)):
            neighbors = level.find_neighbors(points, known)
            centers, main = level(points, features, neighbors=neighbors, training=training)
            if residual.keeps_points:
                known = residual.find_neighbors(centers)
                _, extra = residual(centers, main, neighbors=known, training=training)
            else:
                known = None
                _, extra = residual(points, features, neighbors=neighbors, training=training)
            levels.append((centers, main + extra))
            points, features = (centers, main) if i == 2 else levels[-1]  # The release's last level skips a sum.
        return levels
