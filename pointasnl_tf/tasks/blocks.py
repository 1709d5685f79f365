"""Cutting a large cloud into blocks that are labelled one after another, so that memory follows the block."""

import concurrent.futures
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from pointasnl_tf.clouds.positions import Positions
from pointasnl_tf.clouds.spacing import sample_points
from pointasnl_tf.ops.cells import cell_argmin, number_rows
from pointasnl_tf.training import progress_bar

MAX_POINTS = 3_000_000  # In a cloud that is labelled at once, or in a block with its margin.
MAX_BLOCK_CELLS = 350_000  # With its margin. Each takes about 1 kB.
_SAMPLED_SQUARES = 48
_GRID_SIDE = 255  # Its squares are numbered in 16 bits, which sort in linear time.
_RUN = 2**18


@dataclasses.dataclass(frozen=True)
class Reach:
    """How far away other points matter to a point's label, in metres.

    Attributes:
        dense: That of any point.
        lowest: That of the lowest point of a column, from which the ground is found.
        column, offset: The side of those columns, and how far before a multiple of it they start.
    """

    dense: float
    lowest: float
    column: float
    offset: float

    def lowest_rows(self, xyz: np.ndarray, is_shown: np.ndarray | None = None) -> np.ndarray:
        """Those of the lowest shown point of each column, among positions in metres."""
        if is_shown is not None and not is_shown.all():
            rows = np.flatnonzero(is_shown)
            return rows[self.lowest_rows(xyz[rows])]
        places = np.empty((len(xyz), 2), np.int32)
        for axis in range(2):
            places[:, axis] = np.floor((xyz[:, axis] + self.offset) * (1 / self.column)).clip(-2e9, 2e9)
        return cell_argmin(tf.constant(xyz[:, 2].astype(np.float32)), *number_rows(tf.constant(places))).numpy()


def runs(num_points: int) -> list[slice]:
    """A large cloud's positions are decoded a run at a time."""
    return [slice(start, start + _RUN) for start in range(0, max(num_points, 1), _RUN)]


class Block(NamedTuple):
    """The rows of the first cloud that it answers for, and the rows of each cloud that it also sees."""

    rows: np.ndarray
    context: list[np.ndarray]


class Partition:
    """Of a cloud and its context, which are given as (N, 3) positions in metres and are not kept."""

    def __init__(self, parts: Sequence[Positions], reach: Reach, cell_size: float) -> None:
        low, high = np.percentile(sample_points(parts[0])[:, :2], [0.1, 99.9], axis=0)
        self.side = max(reach.dense / 2, *((high - low + 2 * reach.lowest) / _GRID_SIDE))
        self.reach = reach
        self.parts = [_Sorted.of(xyz, low - reach.lowest, self.side, reach) for xyz in parts]
        self.block_points = self._block_points(parts[0], cell_size)

    def gather[T](
        self, lay_out: Callable[[Block], T], answer: Callable[[T], Sequence[np.ndarray]], width: int
    ) -> list[np.ndarray]:
        """The class indices, the confidence and `width` probabilities of all rows, from those of each block's.

        The next block is laid out meanwhile, since that work keeps only one core busy.
        """
        size = len(self.parts[0].order)
        answers = [np.full(size, -1, np.int32), np.zeros(size, np.float32), np.zeros((size, width), np.float32)]
        laid_out = ((block.rows, lay_out(block)) for block in self._blocks())
        with (
            progress_bar(None, "blocks", "point", total=size, unit_scale=True) as bar,
            concurrent.futures.ThreadPoolExecutor(1) as pool,
        ):
            upcoming = pool.submit(next, laid_out, None)
            while current := upcoming.result():
                (rows, scene), upcoming = current, pool.submit(next, laid_out, None)
                for whole, part in zip(answers, answer(scene), strict=True):
                    whole[rows] = part
                bar.update(len(rows))
        return answers

    def _block_points(self, positions: Positions, cell_size: float) -> float:
        """How many points a block answers for, going by the density and the cells around a few random points."""
        cloud, is_sampled = self.parts[0], np.zeros(_GRID_SIDE**2, bool)
        places = np.random.default_rng(0).integers(max(cloud.starts[-1], 1), size=_SAMPLED_SQUARES)
        is_sampled[np.searchsorted(cloud.starts[1:-1], places, side="right")] = True
        if not len(rows := cloud.rows(is_sampled)[:MAX_POINTS]):
            return MAX_POINTS
        xyz = positions[rows]
        cells = np.floor((xyz - xyz[0]) / cell_size).clip(-2e9, 2e9).astype(np.int32)
        with_margin = min(MAX_BLOCK_CELLS * len(rows) / int(number_rows(tf.constant(cells))[1]), MAX_POINTS)
        density, margins = np.diff(cloud.starts)[is_sampled].mean() / self.side**2, 2 * self.reach.dense
        # A block that is narrower than its two margins would show each point more than four times.
        return density * max(np.sqrt(with_margin / density) - margins, margins) ** 2

    def _blocks(self) -> Iterator[Block]:
        dense, far = (int(np.ceil(length / self.side)) for length in (self.reach.dense, self.reach.lowest))
        counts = np.diff(self.parts[0].starts).reshape(_GRID_SIDE, _GRID_SIDE)
        for box in _boxes(counts, np.array([[0, 0], [_GRID_SIDE, _GRID_SIDE]]), self.block_points):
            inner, near, reached = (_mask(box, steps) for steps in (0, dense, far))
            context = [
                np.concatenate([part.rows(near if number else near & ~inner), part.lowest_rows(reached & ~near)])
                for number, part in enumerate(self.parts)
            ]
            yield Block(self.parts[0].rows(inner), context)


@dataclasses.dataclass(frozen=True)
class _Sorted:
    """A cloud's finite rows, by the square that they lie in. The outermost squares take all that lies beyond."""

    order: np.ndarray
    starts: np.ndarray
    lowest: np.ndarray
    squares_of_lowest: np.ndarray

    @classmethod
    def of(cls, positions: Positions, corner: np.ndarray, side: float, reach: Reach) -> Self:
        squares, candidates = np.empty(len(positions), np.uint16), []
        for run in runs(len(positions)):
            xyz = positions[run]
            x, y = (np.floor((xyz[:, axis] - corner[axis]) * (1 / side)).clip(0, _GRID_SIDE - 1) for axis in range(2))
            is_finite = np.isfinite(xyz[:, 0] + xyz[:, 1] + xyz[:, 2])
            squares[run] = np.where(is_finite, x * _GRID_SIDE + y, _GRID_SIDE**2)
            candidates.append(run.start + reach.lowest_rows(xyz, is_finite))
        lowest = np.concatenate(candidates)
        lowest = lowest[reach.lowest_rows(positions[lowest])]
        order = np.argsort(squares, kind="stable").astype(np.int32)
        return cls(
            order,
            np.searchsorted(squares[order], np.arange(_GRID_SIDE**2 + 1, dtype=np.uint16)),
            lowest,
            squares[lowest],
        )

    def rows(self, mask: np.ndarray) -> np.ndarray:
        ends = self.starts[np.flatnonzero(np.diff(mask, prepend=False, append=False))].reshape(-1, 2)
        return np.concatenate([self.order[:0], *(self.order[start:end] for start, end in ends)])

    def lowest_rows(self, mask: np.ndarray) -> np.ndarray:
        return self.lowest[mask[self.squares_of_lowest]]


def _boxes(counts: np.ndarray, box: np.ndarray, block_points: float) -> Iterator[np.ndarray]:
    """Cuts a box of squares across its length, into parts that each fill a whole number of blocks."""
    filled = np.argwhere(counts[box[0, 0] : box[1, 0], box[0, 1] : box[1, 1]]) + box[0]
    if not len(filled):
        return
    box = np.array([filled.min(axis=0), filled.max(axis=0) + 1])
    axis = int(np.argmax(box[1] - box[0]))
    totals = np.cumsum(counts[box[0, 0] : box[1, 0], box[0, 1] : box[1, 1]].sum(axis=1 - axis))
    if totals[-1] <= 1.15 * block_points or len(totals) == 1:
        yield box
        return
    num_blocks = np.ceil(totals[-1] / block_points)
    first, second = box.copy(), box.copy()
    cut = np.abs(totals[:-1] - totals[-1] * (num_blocks // 2) / num_blocks).argmin()
    first[1, axis] = second[0, axis] = box[0, axis] + cut + 1
    yield from _boxes(counts, first, block_points)
    yield from _boxes(counts, second, block_points)


def _mask(box: np.ndarray, steps: int) -> np.ndarray:
    """Of the squares that lie within so many of a box."""
    mask, (low, high) = np.zeros((_GRID_SIDE, _GRID_SIDE), bool), (box + np.array([[-steps], [steps]])).clip(0)
    mask[low[0] : high[0], low[1] : high[1]] = True
    return mask.ravel()
