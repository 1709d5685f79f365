"""How a crop becomes a network's input. Training, labelling and the export all use this one function."""

import dataclasses
import math
from typing import Any, Self

import numpy as np
import tensorflow as tf

from pointasnl_tf.choices import FRAMES
from pointasnl_tf.errors import InputError
from pointasnl_tf.ops.cells import NETWORK_CELL
from pointasnl_tf.ops.pieces import side_by_side
from pointasnl_tf.pipelines.augmentation import into_unit_ball
from pointasnl_tf.pipelines.columns import Columns, grid_places
from pointasnl_tf.pipelines.gain import relative_strength
from pointasnl_tf.pipelines.local_heights import height_above_lowest
from pointasnl_tf.pipelines.low_noise import is_low_noise
from pointasnl_tf.pipelines.terrain import REPORTED_SIDES, WIDE_SIDE, heights_above_ground

LOCAL_HEIGHT_CELLS = (3, 12, 48)  # The sides of the columns.
STRENGTHS = ("intensity", "remission")
_MAX_DEVIATIONS = 8.0
_GAIN_CELLS = 48  # The side of the columns that a relative feature is compared within.
_HALF_HEIGHTS = {256: 40.0, 64: 40.0, 16: 10.0, 4: 2.5}  # Above the ground that columns of each side show, in cells.


@dataclasses.dataclass(frozen=True)
class Feature:
    """A field of a cloud, which the network sees as (value - offset) * scale. Colour values run from 0 to 1.

    Attributes:
        name: The field's name.
        offset: Usually its mean.
        scale: Usually the inverse of its standard deviation.
        relative: Whether it is first compared with its surroundings, which gives 0 to 1. That suits intensity.
        optional: Whether it is 0 in a cloud that lacks it, and in some crops of the "survey" augmentation.
    """

    name: str
    offset: float = 0.0
    scale: float = 1.0
    relative: bool = False
    optional: bool = False

    @classmethod
    def strength(cls, name: str) -> Self:
        """A field whose range depends on the sensor."""
        return cls(name, 0.5, 6.0, relative=True)

    @property
    def is_standardized(self) -> bool:
        """Whether the offset and the scale tell which raw values are usual."""
        return bool(self.offset and self.scale and not self.relative)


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
        terrain: Whether three more features give the height above the ground as columns of 64, 16 and 4 cells show
            it. Unlike `local_heights`, they are the same on any slope.
        wide_terrain: Whether the `terrain` also has columns of 256 cells, which pass under the widest roofs.
    """

    features: tuple[Feature, ...] = ()
    frame: str = "floor"
    scale: float = 1.0
    height: bool = False
    local_heights: bool = False
    terrain: bool = False
    wide_terrain: bool = False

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
        heights = self.local_heights * len(LOCAL_HEIGHT_CELLS) + len(self.terrain_sides) + self.height
        return len(self.features) + heights

    @property
    def cell(self) -> float:
        """The network's cell in metres, which is about the distance between the points that it sees."""
        return NETWORK_CELL / self.scale

    @property
    def terrain_sides(self) -> tuple[int, ...]:
        """Of the columns that show the ground for each height above it, in cells."""
        if not self.terrain:
            return ()
        return (*REPORTED_SIDES, WIDE_SIDE) if self.wide_terrain else REPORTED_SIDES

    @property
    def terrain_columns(self) -> range:
        """Where `scene_features` has the heights above the ground, which are in metres."""
        end = self.channels - self.height
        return range(end - len(self.terrain_sides), end)

    @property
    def reach(self) -> float:
        """About how far the local heights look, in metres."""
        local = 1.5 * max(LOCAL_HEIGHT_CELLS) if self.local_heights else 0
        return max(local, 2 * max(self.terrain_sides, default=0)) * self.cell

    @property
    def gain_reach(self) -> float:
        """How far the surroundings of a relative feature reach, in metres."""
        return 2 * _GAIN_CELLS * self.cell if any(feature.relative for feature in self.features) else 0.0

    def is_noise(self, points: tf.Tensor) -> tf.Tensor:
        """A mask of a scene's (N, 3) points that would spoil the local heights of the others."""
        return is_low_noise(points, self.cell)

    def clipped(self, fields: tf.Tensor) -> tf.Tensor:
        """(N, len(features)) fields, in which a saturated value lies no farther out than a rare true one.

        Only a standardised feature tells what is far.
        """
        if not any(feature.is_standardized for feature in self.features):
            return fields
        middles = np.array([feature.offset for feature in self.features], np.float32)
        reach = [_MAX_DEVIATIONS / abs(each.scale) if each.is_standardized else np.inf for each in self.features]
        return tf.clip_by_value(fields, middles - np.array(reach, np.float32), middles + np.array(reach, np.float32))

    def scene_features(self, points: tf.Tensor, fields: tf.Tensor) -> tf.Tensor:
        """What crops take their features from: a whole scene's (N, len(features)) fields, and its local heights."""
        columns = tf.unstack(fields, len(self.features), axis=1)
        if relative := [i for i, feature in enumerate(self.features) if feature.relative]:
            surroundings = Columns.of(grid_places(points, _GAIN_CELLS * self.cell))
            for i in relative:
                columns[i] = relative_strength(columns[i], surroundings)
        for side in LOCAL_HEIGHT_CELLS if self.local_heights else ():
            columns.append(tf.asinh(height_above_lowest(points, side * self.cell) / self.cell) / 2)
        if self.terrain:
            columns += [heights * self.cell for heights in heights_above_ground(points / self.cell, self.wide_terrain)]
        return side_by_side(columns) if relative or len(columns) > len(self.features) else fields

    def positions(self, points: tf.Tensor, center: tf.Tensor) -> tf.Tensor:
        """(..., N, 3) scene points around (..., 3) centres, as float32 metres from the place that they turn about."""
        return tf.cast(points if self.frame == "sensor" else points - center[..., None, :], tf.float32)

    def inputs(self, positions: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
        """(..., N, 3 + channels), from `positions` and rows of `scene_features`."""
        flat, z = tf.split(positions, [2, 1], axis=-1)
        if self.height or self.frame == "floor":
            # The floor is the first percentile, since scans have a few points below the ground.
            height = z - tf.raw_ops.NthElement(input=z[..., 0], n=tf.shape(z)[-2] // 100)[..., None, None]
        if self.frame == "floor":
            positions = tf.concat([flat, height], axis=-1)
        parts = [into_unit_ball(positions) if self.frame == "unit_ball" else positions * self.scale]
        if self.terrain:
            features, above_ground = tf.split(features, [self.terrain_columns.start, len(self.terrain_sides)], axis=-1)
        scaling = [(feature.offset, feature.scale) for feature in self.features]
        if scaling := scaling + [(0.0, 1.0)] * (self.terrain_columns.start - len(scaling)):
            offsets, scales = zip(*scaling, strict=True)
            parts.append((features - tf.constant(offsets, tf.float32)) * tf.constant(scales, tf.float32))
        if self.terrain:
            parts.append(_squashed(above_ground / self.cell, self.terrain_sides))
        return tf.concat([*parts, height * self.scale] if self.height else parts, axis=-1)


def _squashed(heights: tf.Tensor, sides: tuple[int, ...]) -> tf.Tensor:
    """Heights in cells as values from -4 to 4. The finer the ground, the more of that range lies close to it."""
    return 4 * heights / (tf.abs(heights) + [_HALF_HEIGHTS[side] for side in sides])
