"""PointASNL for semantic and part segmentation."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Shape, require_choice, serializable
from pointasnl_tf.layers.block import POINTS
from pointasnl_tf.layers.decoder_level import DecoderLevel, FeaturePropagation
from pointasnl_tf.layers.repulsion import paper_repulsion_loss, repulsion_loss
from pointasnl_tf.models.network import features_shape
from pointasnl_tf.models.pointasnl import Level, PointASNL

Widths = tuple[tuple[int, ...], ...]

_SHIFT_NEIGHBORS = (8, 4, 0, 0)  # How many adaptive sampling averages, at each level.


class Segmenter(PointASNL):
    """The base of PointASNL's segmenters: an encoder of four levels, a decoder back to the input points, and a head.

    The original code counts the cross-entropy twice. These defaults suit a loss that counts it once.

    Args:
        num_classes: Logits for each point.
        feature_channels: Input channels after the position.
        adaptive_sampling: As for `PointASNLClassifier`.
        dropout_rate: That of the head.
        l2: The weight of sum(kernel²) / 2 in the losses.
        repulsion_weight: The weight in the losses of the repulsion among the first level's centers.
        repulsion_radius: The radius in the original code's formula.
        repulsion: "release" for that formula, or "paper".
        decoder_nonlocal: Whether the decoder has nonlocal cells, as in the paper. The original code's has none.
        num_categories: Trailing input channels, a shape's one-hot category, that join only at the head.
        local_cell: As for `PointASNLClassifier`.
        use_nonlocal: As for `PointASNLClassifier`.
        sampling: As for `PointASNLClassifier`.
    """

    strides = (8, 4, 4, 2)
    encoder_widths: Widths = ((32, 32, 64), (64, 64, 128), (128, 128, 256), (256, 256, 512))
    decoder_widths: Widths = ((512, 512), (256, 256), (256, 128), (128, 128, 128))
    decoder_level: type = DecoderLevel
    head_slope = 0.0

    def __init__(
        self,
        num_classes: int = 21,
        feature_channels: int = 3,
        adaptive_sampling: bool | str = True,
        dropout_rate: float = 0.5,
        l2: float = 5e-5,
        repulsion_weight: float = 0.005,
        repulsion_radius: float = 0.07,
        repulsion: str = "release",
        decoder_nonlocal: bool = False,
        num_categories: int = 0,
        local_cell: str = "point_conv",
        use_nonlocal: bool = True,
        sampling: str = "farthest",
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, feature_channels, dropout_rate, l2, num_categories, **kwargs)
        self.set_variant(adaptive_sampling, local_cell, use_nonlocal, sampling)
        self.repulsion_weight = repulsion_weight
        self.repulsion_radius = repulsion_radius
        self.repulsion = require_choice("repulsion", repulsion, ("release", "paper"))
        self.decoder_nonlocal = decoder_nonlocal

        channels = [self.add_stem(self.input_channels), *(widths[-1] for widths in self.encoder_widths)]
        self.encoder = [
            self.add_level(f"level_{i + 1}", channels[i], widths, _SHIFT_NEIGHBORS[i], stride=self.strides[i])
            for i, widths in enumerate(self.encoder_widths)
        ]
        self.decoder = []
        coarse = channels.pop()
        for i, widths in enumerate(self.decoder_widths, 1):
            shapes = [POINTS, features_shape(coarse), POINTS, features_shape(channels.pop())]
            self.decoder.append(self.add(self.decoder_level, f"decoder_{i}", shapes, widths, decoder_nonlocal))
            coarse = widths[-1]
        self.head = self.add_unit("head", coarse + self.late_channels, 128, slope=self.head_slope, unbiased=False)
        self.dropout = self.add_dropout("dropout")
        self.logits = self.add_unit("logits", 128, num_classes, slope=1, normalize=False)
        self.build()

    @property
    def late_channels(self) -> int:
        """Of the third result of `split`, which joins only at the head."""
        return self.num_categories

    def add_stem(self, channels: int) -> int:
        """Adds what comes before the first sampling, and returns the channels that it leaves."""
        return channels

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return (*inputs_shape[:2], self.num_classes)

    def embed(self, inputs: tf.Tensor, training: bool) -> tf.Tensor:
        points, features, late = self.split(inputs)
        levels = self.encode(points, features, training)
        if self.repulsion_weight:
            centers = levels[1][0]
            by_paper = self.repulsion == "paper"
            loss = paper_repulsion_loss(centers) if by_paper else repulsion_loss(centers, self.repulsion_radius)
            self.add_loss(self.repulsion_weight * loss)
        points, features = levels.pop()
        for decoder_level in self.decoder:
            fine_points, fine_features = levels.pop()
            features = decoder_level(points, features, fine_points, fine_features, training=training)
            points = fine_points
        return self.dropout(self.head([features, *late], training=training), training=training)


@serializable
class PointASNLSegmenter(Segmenter):
    """The original code's `pointasnl_sem_seg`. It takes the arguments of `Segmenter`.

    It maps (batch, points, 3 + feature_channels) to (batch, points, num_classes) logits.

    Example:
        ```python
        logits = pa.models.PointASNLSegmenter(num_classes=5, feature_channels=3)(np.random.rand(1, 2048, 6))
        ```
    """


@serializable
class PointASNLPartSegmenter(Segmenter):
    """The segmenter for ShapeNetPart: (batch, points, 3 + feature_channels + num_categories) to logits of each part.

    Shapes have a quarter of a block's points, so the first level keeps one in four and not one in eight. The paper
    does not say what it keeps.

    Args:
        num_classes: The parts of all categories.
        feature_channels: Input channels after the position.
        num_categories: The length of the one-hot category in which every point ends.
        **kwargs: Those of `Segmenter`.
    """

    strides = (4, 4, 4, 2)

    def __init__(
        self, num_classes: int = 50, feature_channels: int = 0, num_categories: int = 16, **kwargs: Any
    ) -> None:
        super().__init__(num_classes, feature_channels, num_categories=num_categories, **kwargs)

    @classmethod
    def argument_names(cls) -> list[str]:
        return Segmenter.argument_names()


@serializable
class DeepPointASNLSegmenter(Segmenter):
    """The original code's `pointasnl_sem_seg_res`: a second local cell at every level, and a plain decoder.

    It takes the arguments of `Segmenter`, and maps (batch, points, 3 + feature_channels) to
    (batch, points, num_classes) logits.
    """

    residual_widths: Widths = ((64, 64), (128, 128), (256, 256), (512, 512))
    decoder_level = FeaturePropagation
    head_slope = 0.2

    def add_stem(self, channels: int) -> int:
        if self.local_cell == "none":
            raise InputError('the deep segmenter is made of local cells: local_cell cannot be "none"')
        self.stem = self.add_level("stem", channels, (16, 16, 32), use_nonlocal=False)
        first, *others = self.residual_widths
        self.residuals = [
            self.add_level("residual_1", 32, first, stride=self.strides[0], use_nonlocal=False),
            *(self.add_level(f"residual_{i}", each[-1], each, use_nonlocal=False) for i, each in enumerate(others, 2)),
        ]
        return 32

    def input_level(self, points: tf.Tensor, features: tf.Tensor, neighbors: tf.Tensor, training: bool) -> Level:
        """The input points, with what the stem makes of them."""
        return self.stem(points, features, neighbors=neighbors, training=training)

    def encode(self, points: tf.Tensor, features: tf.Tensor, training: bool = False) -> list[Level]:
        known = self.stem.find_neighbors(points)
        levels = [self.input_level(points, features, known, training)]
        points, features = levels[0]
        for i, (level, residual) in enumerate(zip(self.encoder, self.residuals, strict=True)):
            neighbors = level.find_neighbors(points, known, training)
            centers, main = level(points, features, neighbors=neighbors, training=training)
            if residual.keeps_points:
                known = residual.find_neighbors(centers)
                _, extra = residual(centers, main, neighbors=known, training=training)
            else:
                known = None
                _, extra = residual(points, features, neighbors=neighbors, training=training)
            levels.append((centers, main + extra))
            points, features = (centers, main) if i == 2 else levels[-1]  # The original code's last level skips a sum.
        return levels
