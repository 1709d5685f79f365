"""Where each file of a survey lies, and which files adjoin."""

import contextlib
import dataclasses
import hashlib
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from pointasnl_tf.clouds.outline import outline
from pointasnl_tf.clouds.units import METER, Unit

_MAX_OVERLAP = 0.25  # Of the smaller tile. Scans that each have their own origin overlap by far more.
_SLIGHT_OVERLAP = 0.25  # Of the reach of context.
_METERS_PER_DEGREE = 111_320
_MAX_PILE = 256  # So many files of one size in one place are no tiles.
_GLIMPSES, _GLIMPSE_BYTES = 8, 4096


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class Tile:
    """One file.

    Attributes:
        bounds: The lowest and the highest x and y, with z up and in the file's unit. None if it cannot be read.
        glimpse: A hash of its size and a few of its bytes, by which its neighbours tell that it has changed.
        is_overlapped: Whether a neighbour reaches well into it.
    """

    path: Path
    bounds: Any = None
    unit: Unit = METER
    glimpse: str = ""
    is_overlapped: bool = False

    @classmethod
    def locate(cls, path: Path, reading: Mapping[str, Any], default_unit: Unit | None) -> Self:
        with contextlib.suppress(ValueError, OSError):  # The error is reported when its turn comes.
            bounds, unit = outline(path, **reading)
            return cls(path, bounds, unit or default_unit or METER, _glimpse(path))
        return cls(path)

    def length(self, meters: float) -> float:
        """In the file's unit."""
        return meters / (self.unit.horizontal or _METERS_PER_DEGREE * math.cos(math.radians(self.bounds[0, 1])))

    def holds(self, xyz: np.ndarray, margin: Any = 0.0) -> np.ndarray:
        (left, bottom), (right, top) = self.bounds[0] - margin, self.bounds[1] + margin
        x, y = xyz[:, 0], xyz[:, 1]
        return (x >= left) & (x <= right) & (y >= bottom) & (y <= top)

    def shared(self, other: Tile) -> np.ndarray:
        """The width and the height of their overlap, which are negative across a gap."""
        return np.minimum(self.bounds[1], other.bounds[1]) - np.maximum(self.bounds[0], other.bounds[0])

    @property
    def seen_depth(self) -> np.ndarray:
        """How much farther than usual a neighbour looks into it, along x and y."""
        return _MAX_OVERLAP * (self.bounds[1] - self.bounds[0]) * self.is_overlapped


def with_neighbors(tiles: Sequence[Tile], reach: float, dense_reach: float) -> dict[Tile, list[Tile]]:
    """Each tile with those that lie within `reach` metres of it. They come row by row, so that neighbours are close."""
    neighbors: list[list[int]] = [[] for _ in tiles]
    tiles, order = list(tiles), [number for number, tile in enumerate(tiles) if tile.bounds is None]
    for numbers in by_unit(tiles):
        bounds = np.array([tiles[number].bounds for number in numbers])
        for own, others in _adjoining(bounds, max(tiles[number].length(reach) for number in numbers)):
            for other in others:
                neighbors[numbers[own]].append(numbers[other])
                neighbors[numbers[other]].append(numbers[own])
        middles, height = bounds.mean(axis=1), np.median(bounds[:, 1, 1] - bounds[:, 0, 1]) or 1.0
        order += [
            numbers[row] for row in np.lexsort((middles[:, 0], (middles[:, 1] - bounds[:, 0, 1].min()) // height))
        ]
    for number, tile in enumerate(tiles):
        if neighbors[number]:
            lows, highs = np.array([tiles[other].bounds for other in neighbors[number]]).transpose(1, 0, 2)
            shared = np.minimum(tile.bounds[1], highs) - np.maximum(tile.bounds[0], lows)
            if shared.min(axis=1).max() > _SLIGHT_OVERLAP * tile.length(dense_reach):
                tiles[number] = dataclasses.replace(tile, is_overlapped=True)
    return {tiles[number]: [tiles[other] for other in sorted(neighbors[number])] for number in order}


def by_unit(tiles: Sequence[Tile]) -> list[list[int]]:
    """The numbers of the readable tiles, in groups whose coordinates can mean the same places."""
    groups: dict[tuple, list[int]] = defaultdict(list)
    for number, tile in enumerate(tiles):
        if tile.bounds is not None:
            groups[tile.unit.likeness].append(number)
    return list(groups.values())


def _adjoining(bounds: np.ndarray, reach: float) -> Iterator[tuple[int, list[int]]]:
    """Each pair once. A box is filed in a grid of about its own size, and looks only there and in the coarser ones."""
    lows, highs = bounds.transpose(1, 0, 2)
    areas = (highs - lows).prod(axis=1)
    sides = 2 ** np.ceil(np.log2(np.maximum((highs - lows).max(axis=1), reach / 2)))
    grid: dict[tuple, list[int]] = defaultdict(list)
    for number, (side, low) in enumerate(zip(sides.tolist(), lows.tolist(), strict=True)):
        grid[side, low[0] // side, low[1] // side].append(number)
    grid = {place: numbers for place, numbers in grid.items() if len(numbers) <= _MAX_PILE}
    used_sides = sorted({side for side, _, _ in grid})
    for own in itertools.chain.from_iterable(grid.values()):
        found: list[int] = []
        for side in used_sides[used_sides.index(sides[own]) :]:
            ranges = (
                range(int((low - reach) // side) - 1, int((high + reach) // side) + 1)
                for low, high in zip(lows[own], highs[own], strict=True)
            )
            for x, y in itertools.product(*ranges):
                found += grid.get((side, x, y), ())
        others = np.array(found, int)
        others = others[(sides[others] > sides[own]) | (others > own)]
        shared = np.minimum(highs[own], highs[others]) - np.maximum(lows[own], lows[others])
        is_apart = shared.clip(0).prod(axis=1) < _MAX_OVERLAP * np.minimum(areas[own], areas[others])
        yield own, others[(shared > -reach).all(axis=1) & is_apart].tolist()


def _glimpse(path: Path) -> str:
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in np.linspace(0, max(size - _GLIMPSE_BYTES, 0), _GLIMPSES, dtype=np.int64).tolist():
            file.seek(start)
            digest.update(file.read(_GLIMPSE_BYTES))
    return digest.hexdigest()[:16]
