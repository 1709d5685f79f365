"""The default network for scenes."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.cell_level import CellLevel
from pointasnl_tf.layers.cell_options import AdaptiveCells, NearbyAttention
from pointasnl_tf.models.network import FOURIER_FREQUENCIES, Network
from pointasnl_tf.ops import precision
from pointasnl_tf.ops.cells import NETWORK_CELL, NUM_NEIGHBORS, cell_max, pick
from pointasnl_tf.ops.checks import size_of
from pointasnl_tf.ops.dense import dense
from pointasnl_tf.ops.grouping import take
from pointasnl_tf.ops.pieces import rows_in_pieces
from pointasnl_tf.ops.pyramid import Level, pyramid

_REACH_IN_TOP_CELLS = 4
_DECODER_UNITS = 64
_LINEAR: dict[str, Any] = {"slope": 1, "normalize": False}
_MAX_FOURIER_INPUT = 4.5  # Beyond it, TensorFlow's sine takes a path that is several times slower.
_LEVEL_SHAPES = ((None, 3), (None, NUM_NEIGHBORS))


@serializable
class PyramidSegmenter(Network):
    """Labels points from their offsets to their neighbours on a pyramid of grids. It is ours, and in neither paper.

    It never sees where a point is, nor how large the cloud is. So it trains on small crops, and labels a whole scene
    in one pass. Each level is a `layers.CellLevel`, whose features are the maxima over the finer level's points in
    each cell. The decoder hands each cell's features back to those points.

    It maps (batch, points, 3 + feature_channels) to (batch, points, num_classes) logits, and suits points that lie
    about 0.04 apart, with features that vary by about 1. The levels' sizes depend on the data, so XLA cannot run it.

    Args:
        num_classes: Logits for each point.
        feature_channels: Input channels after the position.
        widths: The channels of each level.
        blocks: Each level's residual branches, as `CellLevel` takes them.
        strides: How many times wider each level's cells are than those before.
        drop_rate: The share of training steps that skip a branch of the last level. It rises from 0 on the first.
        use_nonlocal: PointASNL's nonlocal cell on the last level, among each point's 48 nearest.
        adaptive_sampling: PointASNL's adaptive sampling moves the points of the second level.
    """

    predicts_in_a_loop = True

    def __init__(
        self,
        num_classes: int = 21,
        feature_channels: int = 3,
        widths: Sequence[int] = (32, 48, 72, 96, 128),
        blocks: Sequence[str] = ("mp", "pmp", "pmp", "pmp", "pmp"),
        strides: Sequence[int] = (2, 2, 2, 2),
        drop_rate: float = 0.1,
        use_nonlocal: bool = False,
        adaptive_sampling: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, feature_channels, dropout_rate=0.0, l2=0.0, **kwargs)
        if not len(widths) == len(blocks) == len(strides) + 1 > 1 or min(strides) < 2:
            raise InputError("Each level needs a width and blocks, and each but the first a stride of at least 2.")
        self.widths, self.blocks, self.strides = tuple(widths), tuple(blocks), tuple(strides)
        self.drop_rate = drop_rate
        self.use_nonlocal = use_nonlocal
        self.adaptive_sampling = adaptive_sampling
        self.supports_jit = False

        channels = [feature_channels or 1, *widths[:-1]]
        if adaptive_sampling:
            self.sampler = self.add(AdaptiveCells, "sampler", [(None, widths[0])])
            channels[1] += self.sampler.channels
        self.levels = []
        for i, width in enumerate(widths):
            shapes, rate = [(None, channels[i]), *_LEVEL_SHAPES], drop_rate * i / len(strides)
            self.levels.append(self.add(CellLevel, f"level_{i}", shapes, width, blocks[i], rate))
        if use_nonlocal:
            self.attention = self.add(NearbyAttention, "attention", [(None, widths[-1])])
        inputs = [widths[0] + channels[0] * (1 + 2 * len(FOURIER_FREQUENCIES)), *widths[1:]]
        self.decoders = [self.add_unit(f"decoder_{i}", width, _DECODER_UNITS) for i, width in enumerate(inputs)]
        self.lifts = [
            self.add_unit(f"lift_{i}", _DECODER_UNITS, _DECODER_UNITS, **_LINEAR) for i in range(len(strides))
        ]
        self.logits = self.add_unit("logits", _DECODER_UNITS, num_classes, **_LINEAR)
        self.built = True

    @property
    def reach(self) -> float:
        """How far away, in the network's units, another point may still change a point's label."""
        return _REACH_IN_TOP_CELLS * NETWORK_CELL * math.prod(self.strides)

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return (*inputs_shape[:2], self.num_classes)

    def call(self, inputs: tf.Tensor, training: bool = False, embeddings: bool = False) -> tf.Tensor:
        if training or embeddings:
            return super().call(inputs, training, embeddings)
        decode, num_points = self._finest_decoder(inputs, training), size_of(inputs, 0) * size_of(inputs, 1)
        # For a whole tile at once, the last steps would take more memory than all the others.
        logits = rows_in_pieces(
            lambda rows: self.logits(decode(rows)), [tf.range(num_points)], _DECODER_UNITS, self.variable_dtype
        )
        return tf.reshape(logits, [size_of(inputs, 0), size_of(inputs, 1), self.num_classes])

    def embed(self, inputs: tf.Tensor, training: bool) -> tf.Tensor:
        x = self._finest_decoder(inputs, training)(None)
        return tf.reshape(x, [size_of(inputs, 0), size_of(inputs, 1), _DECODER_UNITS])

    def _finest_decoder(self, inputs: tf.Tensor, training: bool) -> Callable[[tf.Tensor | None], tf.Tensor]:
        """Runs all but the last decoder. Returns a function that runs that on some of the points, or on all."""
        points, features, _ = self.split(inputs)
        features = features if self.feature_channels else tf.ones_like(points[:, :, :1])
        features = tf.reshape(features, [-1, features.shape[2]])
        with tf.device("CPU:0"):  # A GPU would keep all these int32 tensors on the host anyway.
            levels = pyramid(points * (1 / NETWORK_CELL), self.strides)
        skips = self._encode(levels, features, training)
        lifted = self.lifts[-1](self.decoders[-1](skips[-1], training=training))
        for i in reversed(range(1, len(self.strides))):
            x = self.decoders[i](skips[i], addend=_rows(lifted, levels[i].parents), training=training)
            lifted = self.lifts[i - 1](x)

        def decode(rows: tf.Tensor | None) -> tf.Tensor:
            skip, own, parents = skips[0], features, levels[0].parents
            if rows is not None:
                skip, own, parents = _rows(skip, rows), _rows(own, rows), pick(parents, rows)
            joined = [skip, own, _fourier_features(own)]
            return self.decoders[0](joined, addend=_rows(lifted, parents), training=training)

        return decode

    def _encode(self, levels: list[Level], features: tf.Tensor, training: bool) -> list[tf.Tensor]:
        outputs = [self.levels[0](features, levels[0].points, levels[0].neighbors, training=training)]
        for i, (finer, level) in enumerate(itertools.pairwise(levels), 1):
            features, points = cell_max(outputs[-1], finer.parents, tf.shape(level.points)[0]), level.points
            if i == 1 and self.adaptive_sampling:
                shifts, sampled = self.sampler.sample(outputs[0], finer, points * self.strides[0], training)
                features, points = tf.concat([features, sampled], axis=1), points + shifts / self.strides[0]
            outputs.append(self.levels[i](features, points, level.neighbors, training=training))
        if self.use_nonlocal:
            outputs[-1] += self.attention.attend(outputs[-1], levels[-1], training)
        return outputs


def _rows(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    return tf.squeeze(take(values[None], rows[None]), 0)


@precision.use("exact")
def _fourier_features(features: tf.Tensor) -> tf.Tensor:
    """Sines and cosines, from which a sharp rule, such as a class that ends at some height, is quick to learn."""
    kernel = np.kron(2 * FOURIER_FREQUENCIES, np.eye(features.shape[1]))
    phases = np.repeat([0, np.pi / 2], kernel.shape[1] // 2)
    kernel, affine = (
        tf.constant(values, features.dtype) for values in (kernel, np.stack([np.ones_like(phases), phases]))
    )
    features = tf.clip_by_value(features, -_MAX_FOURIER_INPUT, _MAX_FOURIER_INPUT)
    return tf.sin(dense([features], kernel, affine=affine))
