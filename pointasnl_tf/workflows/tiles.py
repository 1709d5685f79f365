"""Which files of a folder adjoin, so that points near a border can see beyond it."""

import contextlib
import functools
from pathlib import Path

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.clouds.spacing import sample_points
from pointasnl_tf.clouds.units import METER, Unit
from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks.scene_checks import hidden_rows
from pointasnl_tf.tasks.scene_segmenter import SceneSegmenter
from pointasnl_tf.tasks.setup.scale import crop_reach
from pointasnl_tf.training import progress_bar
from pointasnl_tf.workflows.seams import surfaces_meet

_MAX_OVERLAP = 0.25  # Of the smaller tile. Scans that each have their own origin overlap by far more.
_SLIGHT_OVERLAP = 0.25  # Of the reach of context.
_CACHED_RIMS = 16
_METERS_PER_DEGREE = 111_320


class Tiles:
    """Finds which files adjoin, by their bounds and their surfaces. A file that cannot be read gives no context."""

    def __init__(self, task: SceneSegmenter, files: clouds.Files, context: bool = True) -> None:
        self.task = task
        self.indices: dict[Path | None, int] = {path: index for index, path in enumerate(files.paths)}
        self.bounds = np.full((len(files), 2, 2), np.nan)  # The lowest and highest x and y, in the file's unit.
        self.units: dict[int, Unit | None] = {}
        self._rim = functools.lru_cache(_CACHED_RIMS)(
            lambda index: self._rim_of(index, task.with_features(files[index]).upright())
        )
        if context and len(files) > 1 and task.encoding.frame != "sensor":
            for index in progress_bar(range(len(files)), "finding adjoining tiles", "file"):
                with contextlib.suppress(ValueError, OSError):
                    cloud = task.with_features(files[index]).upright()
                    cloud.select(slice(1)).features(task.features)
                    self.bounds[index], self.units[index] = _bounds(cloud.xyz), cloud.unit

    def context(self, cloud: clouds.PointCloud) -> list[clouds.PointCloud]:
        """The near parts of the tiles that adjoin one of the files."""
        index = self.indices[cloud.path]
        if not (neighbors := self.neighbors(index)):
            return []
        (low, high), reach = self.bounds[index], self._reach(index)
        own, unit, context = self._rim_of(index, self.task.with_features(cloud).upright()), self._unit(index), []
        for rim in map(self._rim, neighbors):
            near = rim.select(_within(rim.xyz, low - reach, high + reach))
            if len(near) and len(own) and surfaces_meet(*(unit.to_meters(each.xyz, own.xyz) for each in (own, near))):
                context.append(near.select(~_within(near.xyz, low, high)))
        return context

    def neighbors(self, index: int) -> list[int]:
        if index not in self.units:
            return []
        (low, high), (lows, highs) = self.bounds[index], self.bounds.transpose(1, 0, 2)
        shared = np.minimum(high, highs) - np.maximum(low, lows)  # Negative across a gap.
        smaller = np.minimum((high - low).prod(), (highs - lows).prod(axis=1))
        touches = (shared > -self._reach(index)).all(axis=1)
        adjoins = touches & (shared.clip(0).prod(axis=1) < _MAX_OVERLAP * smaller)
        return [other for other in np.flatnonzero(adjoins).tolist() if self._unit(other).is_like(self._unit(index))]

    def _unit(self, index: int) -> Unit:
        return self.units[index] or self.task.provenance.unit or METER

    def _reach(self, index: int) -> float:
        """How far a point's answer depends on others, in the file's unit."""
        spacing = self.task.provenance.spacing or 0.0
        meters = max(self.task.tile_margin or crop_reach(self.task.cropping, spacing), self.task.encoding.reach)
        latitude = np.radians(self.bounds[index, 0, 1])
        return meters / (self._unit(index).horizontal or _METERS_PER_DEGREE * np.cos(latitude))

    def _rim_of(self, index: int, cloud: clouds.PointCloud) -> clouds.PointCloud:
        """The positions and features near a file's border, which is all that another can see of it."""
        low, high = self.bounds[index]
        depth = self._reach(index) + _MAX_OVERLAP * (high - low) * self._is_overlapped(index)
        is_near = _within(cloud.xyz, low, high) & ~_within(cloud.xyz, low + depth, high - depth)
        rim = cloud.select(is_near & np.isfinite(cloud.xyz[:, 2]) & ~hidden_rows(cloud, self.task.classes))
        fields = dict(zip(self.task.features, rim.features(self.task.features).T, strict=True))
        return clouds.PointCloud(rim.xyz, fields, unit=cloud.unit, up="z")

    def _is_overlapped(self, index: int) -> bool:
        others = self.bounds[self.neighbors(index)]
        shared = np.minimum(self.bounds[index, 1], others[:, 1]) - np.maximum(self.bounds[index, 0], others[:, 0])
        return bool((shared.min(axis=1) > _SLIGHT_OVERLAP * self._reach(index)).any())


def _bounds(xyz: np.ndarray) -> np.ndarray:
    """Without strays that lie farther out than the tile is wide."""
    if not len(sample := sample_points(xyz)):
        raise InputError("no finite point")
    low, high = np.percentile(sample[:, :2], [1, 99], axis=0)
    body = xyz[_within(xyz, 2 * low - high, 2 * high - low), :2]
    return np.array([body.min(axis=0), body.max(axis=0)])


def _within(xyz: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    x, y = xyz[:, 0], xyz[:, 1]
    return (x >= low[0]) & (x <= high[0]) & (y >= low[1]) & (y <= high[1])
