"""Which way a cloud's surfaces face and how tall it is, which tell a wrong axis or unit from another survey."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.pipelines.terrain import heights_above_ground

_MAX_POINTS, _NUM_PROBES, _NUM_NEIGHBORS = 4096, 384, 12


@dataclasses.dataclass(frozen=True)
class Proportions:
    """Of one cloud, in metres.

    Attributes:
        facing: The share of its flat surfaces that faces along x, y and z. It adds up to about 1.
        spans: Its extent along each axis, without the outermost points.
        relief: Its height above and below the plane that fits it best, so that a slope does not count.
    """

    facing: np.ndarray
    spans: np.ndarray
    relief: float

    @classmethod
    def of(cls, sample: np.ndarray) -> Self:
        """From a cloud's `sample_points`."""
        points = sample[:_MAX_POINTS] - sample[0]
        low, high = np.percentile(points, [1, 99], axis=0)
        points = points.clip(2 * low - high, 2 * high - low).clip(-1e15, 1e15)
        flat = np.column_stack([points[:, :2], np.ones(len(points))])
        above_plane = points[:, 2] - flat @ np.linalg.lstsq(flat, points[:, 2])[0]
        return cls(_facing(points), high - low, float(np.ptp(np.percentile(above_plane, [1, 99]))))


@dataclasses.dataclass(frozen=True)
class UsualProportions:
    """Of the training clouds."""

    least_level: float  # The least share of surfaces that faces up.
    heights: tuple[float, float]  # The least and the most.
    relief: float  # The median.
    rounding_step: float  # The largest.

    @classmethod
    def of(cls, clouds: Sequence[Proportions], rounding_step: float) -> Self:
        heights = [float(each.spans[2]) for each in clouds]
        least_level = min(float(each.facing[2]) for each in clouds)
        relief = float(np.median([each.relief for each in clouds]))
        return cls(least_level, (min(heights), max(heights)), relief, rounding_step)

    def other_up_axis(self, cloud: Proportions) -> str | None:
        """The axis, x or y, with which up alone the cloud looks like the training clouds."""
        lowest, highest = self.heights
        for axis, name in ((1, "y"), (0, "x")):
            faces_along = cloud.facing[2] < 0.2 and cloud.facing[axis] > 0.55
            # Forests and hillsides have few level surfaces, but they are still wider than they are high.
            is_slab = cloud.facing[axis] > 1.5 * cloud.facing[2] + 0.1 and cloud.spans[2] > 1.5 * cloud.spans[axis]
            is_land = self.least_level > 0.45 and (faces_along or is_slab)
            is_too_tall = cloud.spans[2] > 1.3 * highest and cloud.facing[2] < 0.45
            is_room = is_too_tall and 0.8 * lowest < cloud.spans[axis] < 1.15 * highest and cloud.facing[axis] > 0.2
            if is_land or is_room:
                return name
        return None


def rough_heights(sample: np.ndarray) -> tuple[np.ndarray, float]:
    """The heights of a cloud's `sample_points` above the ground on any slope, and their spacing seen from above."""
    points = sample - np.median(sample, axis=0)
    spacing = float(np.sqrt(np.ptp(np.percentile(points[:, :2], [1, 99], axis=0), axis=0).prod() / len(points))) or 1.0
    cells = tf.constant((points / spacing).clip(-1e6, 1e6), tf.float32)
    return spacing * heights_above_ground(cells)[-1].numpy(), spacing


def rounding_step(cloud: PointCloud) -> float:
    """The metres between the rows that coordinates lie in if they were once float32, and otherwise 0."""
    sample = cloud.positions[:: len(cloud) // _NUM_PROBES + 1]
    if not len(sample := sample[(np.abs(sample) < np.finfo(np.float32).max).all(axis=1)]):
        return 0.0
    steps = np.spacing(np.median(np.abs(sample), axis=0).astype(np.float32))
    is_rounded = np.abs(sample - sample.astype(np.float32)).max(axis=0) <= steps / 8  # A file may round them again.
    return float((steps * is_rounded).max()) * ((cloud.unit.horizontal or 0.0) if cloud.unit else 1.0)


def _facing(points: np.ndarray) -> np.ndarray:
    cloud = points[None].astype(np.float32)
    neighbors = ops.knn(cloud, cloud[:, :_NUM_PROBES], _NUM_NEIGHBORS)[1].numpy()[0]
    offsets = points[neighbors] - points[neighbors].mean(axis=1, keepdims=True)
    spreads, directions = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    is_flat = spreads[:, 0] < 0.05 * spreads[:, 1]
    return np.square(directions[is_flat, :, 0]).sum(axis=0) / (is_flat.sum() + 5)  # A few say little.
