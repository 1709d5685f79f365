"""How a crop becomes a network's input. Training, labelling and the export all use this one function."""

import dataclasses
import math
from typing import Any, Self

import tensorflow as tf

from pointasnl_tf.pipelines.augmentation import into_unit_ball

FRAMES = ("floor", "center", "unit_ball", "sensor")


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
    """

    features: tuple[Feature, ...] = ()
    frame: str = "floor"
    scale: float = 1.0
    height: bool = False

    def __post_init__(self) -> None:
        features = tuple(Feature(feature) if isinstance(feature, str) else feature for feature in self.features)
        object.__setattr__(self, "features", features)
        if self.frame not in FRAMES:
            raise ValueError(f"frame is one of {', '.join(FRAMES)}, not {self.frame!r}.")
        if not 0 < self.scale < math.inf:
            raise ValueError(f"scale must be a positive number, not {self.scale}.")

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"features": tuple(Feature(**feature) for feature in config["features"])})

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def channels(self) -> int:
        """The network's `feature_channels`."""
        return len(self.features) + self.height

    def positions(self, points: tf.Tensor, center: tf.Tensor) -> tf.Tensor:
        """(..., N, 3) scene points around (..., 3) centres, as float32 metres from the place that they turn about."""
        return tf.cast(points if self.frame == "sensor" else points - center[..., None, :], tf.float32)

    def inputs(self, positions: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
        """(..., N, 3 + channels), from `positions` and (..., N, len(features)) values."""
        flat, z = tf.split(positions, [2, 1], axis=-1)
        # The floor is the first percentile, since scans have a few points below the ground.
        floor = tf.raw_ops.NthElement(input=z[..., 0], n=tf.shape(z)[-2] // 100)
        height = z - floor[..., None, None]
        if self.frame == "floor":
            positions = tf.concat([flat, height], axis=-1)
        parts = [into_unit_ball(positions) if self.frame == "unit_ball" else positions * self.scale]
        if self.features:
            offsets, scales = zip(*((feature.offset, feature.scale) for feature in self.features), strict=True)
            parts.append((features - tf.constant(offsets, tf.float32)) * tf.constant(scales, tf.float32))
        return tf.concat([*parts, height * self.scale] if self.height else parts, axis=-1)
