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
from pointasnl_tf.tasks.scene_checks import hidden_rows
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
            is_shown = ~hidden_rows(cloud, task.classes)
            cloud = cloud.with_only(task.features).upright()
            is_shown &= tile.holds(cloud.xyz) & np.isfinite(cloud.xyz[:, 2])
            is_lowest = np.zeros(len(cloud), bool)
            is_lowest[task.reach.lowest_rows(cloud.xyz, is_shown, tile.unit)] = True
            is_inner = tile.holds(cloud.xyz, -tile.length(task.reach.dense) - tile.seen_depth)
            rows = np.flatnonzero(is_lowest | (is_shown & ~is_inner))
            margin = np.empty(len(rows), layout)
            margin["xyz"], margin["is_lowest"] = cloud.xyz[rows], is_lowest[rows]
            margin["features"] = cloud.select(rows).features(task.features)
            return margin
        return np.empty(0, layout)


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
