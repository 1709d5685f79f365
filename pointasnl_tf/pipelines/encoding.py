"""How a crop becomes a network's input. Training, labelling and the export all use this one function."""

import dataclasses
import math
from typing import Any, Self

import numpy as np
import tensorflow as tf

from pointasnl_tf.choices import FRAMES
from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines.augmentation import into_unit_ball
from pointasnl_tf.pipelines.local_heights import height_above_lowest
from pointasnl_tf.pipelines.low_noise import is_low_noise

NETWORK_CELL = 0.04  # The networks were designed for cells of this size, in their own units.
LOCAL_HEIGHT_CELLS = (3, 12, 48)  # The sides of the columns.
_MAX_DEVIATIONS = 8.0


@dataclasses.dataclass(frozen=True)
class Feature:
    """A field of a cloud, which the network sees as (value - offset) * scale. Colour values run from 0 to 1."""

    name: str
    offset: float = 0.0
    scale: float = 1.0


@dataclasses.dataclass(frozen=True)
class Encoding:
    """What a network sees of a crop: positions, features, and perhaps the height.

    Attributes:
        features: `Feature`s, or their names.
        frame: Where positions count from. "center": the crop's centre. "floor": the crop's floor below its centre.
            "unit_ball": the crop's mean, with the farthest point at 1. "sensor": the cloud's own origin.
        scale: Network units to a metre.
        height: Whether the height above the crop's floor is the last feature.
        local_heights: Whether three more features give the height above the lowest point of the scene within about
            4, 18 and 72 cells, on a scale that is fine near the ground and coarse far above it.
    """

    features: tuple[Feature, ...] = ()
    frame: str = "floor"
    scale: float = 1.0
    height: bool = False
    local_heights: bool = False

    def __post_init__(self) -> None:
        features = tuple(Feature(feature) if isinstance(feature, str) else feature for feature in self.features)
        object.__setattr__(self, "features", features)
        if self.frame not in FRAMES:
            raise InputError(f"frame is one of {', '.join(FRAMES)}, not {self.frame!r}.")
        if not 0 < self.scale < math.inf:
            raise InputError(f"scale must be a positive number, not {self.scale}.")

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        settings = dict(config)
        return cls(tuple(Feature(**feature) for feature in settings.pop("features")), **settings)

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def channels(self) -> int:
        """The network's `feature_channels`."""
        return len(self.features) + self.local_heights * len(LOCAL_HEIGHT_CELLS) + self.height

    @property
    def reach(self) -> float:
        """About how far the local heights look, in metres."""
        return self.local_heights * 1.5 * max(LOCAL_HEIGHT_CELLS) * NETWORK_CELL / self.scale

    def is_noise(self, points: tf.Tensor) -> tf.Tensor:
        """A mask of a scene's (N, 3) points that would spoil the local heights of the others."""
        return is_low_noise(points, NETWORK_CELL / self.scale)

    def clipped(self, fields: tf.Tensor) -> tf.Tensor:
        """(N, len(features)) fields, in which a saturated value lies no farther out than a rare true one.

        Only a standardised feature, which has an offset, tells what is far.
        """
        if not any(feature.offset for feature in self.features):
            return fields
        middles = np.array([feature.offset for feature in self.features], np.float32)
        reach = [_MAX_DEVIATIONS / abs(each.scale) if each.offset and each.scale else np.inf for each in self.features]
        return tf.clip_by_value(fields, middles - np.array(reach, np.float32), middles + np.array(reach, np.float32))

    def scene_features(self, points: tf.Tensor, fields: tf.Tensor) -> tf.Tensor:
        """What crops take their features from: a whole scene's (N, len(features)) fields, and its local heights."""
        if not self.local_heights:
            return fields
        cell = NETWORK_CELL / self.scale
        heights = tf.stack([height_above_lowest(points, side * cell) for side in LOCAL_HEIGHT_CELLS], axis=1)
        return tf.concat([fields, tf.asinh(heights / cell) / 2], axis=1)

    def positions(self, points: tf.Tensor, center: tf.Tensor) -> tf.Tensor:
        """(..., N, 3) scene points around (..., 3) centres, as float32 metres from the place that they turn about."""
        return tf.cast(points if self.frame == "sensor" else points - center[..., None, :], tf.float32)

    def inputs(self, positions: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
        """(..., N, 3 + channels), from `positions` and rows of `scene_features`."""
        flat, z = tf.split(positions, [2, 1], axis=-1)
        # The floor is the first percentile, since scans have a few points below the ground.
        floor = tf.raw_ops.NthElement(input=z[..., 0], n=tf.shape(z)[-2] // 100)
        height = z - floor[..., None, None]
        if self.frame == "floor":
            positions = tf.concat([flat, height], axis=-1)
        parts = [into_unit_ball(positions) if self.frame == "unit_ball" else positions * self.scale]
        scaling = [(feature.offset, feature.scale) for feature in self.features]
        if scaling := scaling + [(0.0, 1.0)] * (self.channels - self.height - len(scaling)):
            offsets, scales = zip(*scaling, strict=True)
            parts.append((features - tf.constant(offsets, tf.float32)) * tf.constant(scales, tf.float32))
        return tf.concat([*parts, height * self.scale] if self.height else parts, axis=-1)
