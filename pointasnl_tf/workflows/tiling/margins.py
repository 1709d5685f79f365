"""What a tile sees of its neighbours. Each file's margin is cut once, and kept on disk while a neighbour needs it."""

import contextlib
import dataclasses
import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.clouds.spacing import sample_points
from pointasnl_tf.tasks.blocks import runs
from pointasnl_tf.tasks.scene_checks import HIDING_FIELDS, hidden_rows
from pointasnl_tf.tasks.scene_segmenter import SceneSegmenter
from pointasnl_tf.workflows.tiling.seams import surfaces_meet
from pointasnl_tf.workflows.tiling.tiles import Tile


@dataclasses.dataclass(frozen=True)
class Margins:
    """A margin holds the positions and features near a file's border, and farther in the lowest point of each column.

    The folder is only a cache: a margin that is missing is cut again. A file that cannot be read has an empty one.

    Attributes:
        version: Differs for tasks or `reading` options that would cut other margins.
    """

    folder: Path
    reading: Mapping[str, Any]
    version: str = ""

    def context(self, task: SceneSegmenter, tile: Tile, neighbors: Sequence[Tile]) -> list[clouds.PointCloud]:
        """The near parts of those neighbours whose surfaces meet the tile's. Farther ones count if they all do."""
        if not neighbors:
            return []
        dense_reach, reach = tile.length(task.reach.dense), tile.length(task.reach.lowest)
        own, parts, far, verdicts = self.of(task, tile)["xyz"], [], [], []
        for other in neighbors:
            if tile.shared(other).min() <= -dense_reach:
                far.append(other)
                continue
            margin = self.of(task, other)
            is_near = tile.holds(margin["xyz"], dense_reach)
            sides = (own[other.holds(own, dense_reach)], margin["xyz"][is_near])
            if not all(map(len, sides)):
                far.append(other)
                continue
            verdicts.append(surfaces_meet(*(tile.unit.to_meters(xyz, sides[0]) for xyz in sides)))
            parts += [margin[is_near | margin["is_lowest"]]] if verdicts[-1] else []
        if verdicts and all(verdicts):
            parts += [margin[margin["is_lowest"]] for margin in (self.of(task, other) for other in far)]
        if not parts:
            return []
        rows = np.concatenate([part[tile.holds(part["xyz"], reach) & ~tile.holds(part["xyz"])] for part in parts])
        fields = dict(zip(task.features, rows["features"].T, strict=True))
        return [clouds.PointCloud(rows["xyz"], fields, unit=tile.unit, up="z")] if len(rows) else []

    def of(self, task: SceneSegmenter, tile: Tile) -> np.ndarray:
        path = self._path(tile)
        with contextlib.suppress(OSError, ValueError, EOFError):
            return np.asarray(np.load(path, mmap_mode="r"))
        margin = self._cut(task, tile)
        with contextlib.suppress(OSError), clouds.atomic_path(path) as temporary:
            np.save(temporary, margin)
        return margin

    def remove(self, tiles: Iterable[Tile]) -> None:
        for tile in tiles:
            self._path(tile).unlink(missing_ok=True)

    def _path(self, tile: Tile) -> Path:
        key = repr((tile.path, tile.glimpse, tile.is_overlapped, self.version))
        return self.folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npy"

    def _cut(self, task: SceneSegmenter, tile: Tile) -> np.ndarray:
        layout = [("xyz", np.float64, 3), ("features", np.float32, (len(task.features),)), ("is_lowest", bool)]
        with contextlib.suppress(ValueError, OSError):
            cloud = task.with_features(clouds.read(tile.path, **self.reading))
            cloud = cloud.with_only([*task.features, *HIDING_FIELDS])
            rows, is_lowest = _margin_rows(task, tile, cloud)
            cloud, margin = cloud.select(rows).upright(), np.empty(len(rows), layout)
            margin["xyz"], margin["features"], margin["is_lowest"] = cloud.xyz, cloud.features(task.features), is_lowest
            return margin
        return np.empty(0, layout)


def _margin_rows(task: SceneSegmenter, tile: Tile, cloud: clouds.PointCloud) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a file's margin, and a mask of those that are the lowest of their column."""
    around = sample_points(cloud.select(slice(None, None, len(cloud) // 1000 + 1)).upright().xyz)

    def lowest(xyz: np.ndarray, is_shown: np.ndarray | None = None) -> np.ndarray:
        return task.reach.lowest_rows(tile.unit.to_meters(xyz, around), is_shown)

    outer, low = [], []
    for run in runs(len(cloud)):
        part = cloud.select(run).upright()
        is_shown = ~hidden_rows(part, task.classes) & tile.holds(part.xyz) & np.isfinite(part.xyz[:, 2])
        is_inner = tile.holds(part.xyz, -tile.length(task.reach.dense) - tile.seen_depth)
        outer.append(run.start + np.flatnonzero(is_shown & ~is_inner))
        low.append(run.start + lowest(part.xyz, is_shown))
    candidates = np.concatenate(low)
    lowest_rows = candidates[lowest(cloud.select(candidates).upright().xyz)] if len(low) > 1 else candidates
    is_kept, is_lowest = np.zeros((2, len(cloud)), bool)
    is_kept[np.concatenate([*outer, lowest_rows])] = is_lowest[lowest_rows] = True
    return np.flatnonzero(is_kept), is_lowest[is_kept]


class MarginUse:
    """Counts the tiles that still need each margin."""

    def __init__(self, neighbors: Mapping[Tile, Sequence[Tile]]) -> None:
        self._needs = {tile: [tile, *others] if others else [] for tile, others in neighbors.items()}
        self._counts = Counter(each for needed in self._needs.values() for each in needed)

    def finish(self, tile: Tile) -> list[Tile]:
        """Returns the tiles whose margins are now of no use."""
        needed = self._needs.pop(tile, [])
        self._counts.subtract(needed)
        return [each for each in needed if not self._counts[each]]
