"""Cutting a large cloud into blocks that are labelled one after another, so that memory follows the block."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from pointasnl_tf.clouds.spacing import sample_points
from pointasnl_tf.clouds.units import METER, Unit
from pointasnl_tf.ops.cells import cell_argmin, number_rows
from pointasnl_tf.training import progress_bar

MAX_BLOCK_POINTS = 1_500_000
_GRID_SIDE = 255  # Its squares are numbered in 16 bits, which sort in linear time.
_RUN = 2**20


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

    def lowest_rows(self, xyz: np.ndarray, is_shown: np.ndarray, unit: Unit = METER) -> np.ndarray:
        """Those of the lowest shown point of each column."""
        around = sample_points(xyz)

        def lowest(rows: np.ndarray) -> np.ndarray:
            points = xyz[rows] if unit == METER else unit.to_meters(xyz[rows], around)
            places = ((points[:, :2] + self.offset) * (1 / self.column)).clip(-2e9, 2e9)
            columns = number_rows(tf.constant(np.floor(places).astype(np.int32)))
            return rows[cell_argmin(tf.constant(points[:, 2].astype(np.float32)), *columns).numpy()]

        runs = [lowest(start + np.flatnonzero(is_shown[start : start + _RUN])) for start in range(0, len(xyz), _RUN)]
        return runs[0] if len(runs) == 1 else lowest(np.concatenate(runs))


class Block(NamedTuple):
    """The rows of the first cloud that it answers for, and the rows of each cloud that it also sees."""

    rows: np.ndarray
    context: list[np.ndarray]


class Partition:
    """Of a cloud and its context, which are given as (N, 3) positions in metres and are not kept."""

    def __init__(self, parts: Sequence[np.ndarray], reach: Reach) -> None:
        low, high = np.percentile(sample_points(parts[0])[:, :2], [0.1, 99.9], axis=0)
        self.side = max(reach.dense / 2, *((high - low + 2 * reach.lowest) / _GRID_SIDE))
        self.reach = reach
        self.parts = [_Sorted.of(xyz, low - reach.lowest, self.side, reach) for xyz in parts]

    def gather(self, answer: Callable[[Block], Sequence[np.ndarray]], width: int) -> list[np.ndarray]:
        """The class indices, the confidence and `width` probabilities of all rows, from those of each block's."""
        size = len(self.parts[0].order)
        answers = [np.full(size, -1, np.int32), np.zeros(size, np.float32), np.zeros((size, width), np.float32)]
        with progress_bar(None, "blocks", "point", total=size, unit_scale=True) as bar:
            for block in self._blocks():
                for whole, part in zip(answers, answer(block), strict=True):
                    whole[block.rows] = part
                bar.update(len(block.rows))
        return answers

    def _blocks(self) -> Iterator[Block]:
        dense, far = (int(np.ceil(length / self.side)) for length in (self.reach.dense, self.reach.lowest))
        counts = np.diff(self.parts[0].starts).reshape(_GRID_SIDE, _GRID_SIDE)
        for box in _boxes(counts, np.array([[0, 0], [_GRID_SIDE, _GRID_SIDE]])):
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
    def of(cls, xyz: np.ndarray, corner: np.ndarray, side: float, reach: Reach) -> Self:
        squares = np.empty(len(xyz), np.uint16)
        for start in range(0, len(xyz), _RUN):
            x, y, _ = xyz[start : start + _RUN].T
            x, y = (
                ((values - at) * (1 / side)).clip(0, _GRID_SIDE - 1) for values, at in zip((x, y), corner, strict=True)
            )
            is_finite = np.isfinite(xyz[start : start + _RUN]).all(axis=1)
            squares[start : start + _RUN] = np.where(is_finite, np.floor(x) * _GRID_SIDE + np.floor(y), _GRID_SIDE**2)
        lowest = reach.lowest_rows(xyz, squares < _GRID_SIDE**2)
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


def _boxes(counts: np.ndarray, box: np.ndarray) -> Iterator[np.ndarray]:
    """Cuts a box of squares across its length, into parts that each fill a whole number of blocks."""
    filled = np.argwhere(counts[box[0, 0] : box[1, 0], box[0, 1] : box[1, 1]]) + box[0]
    if not len(filled):
        return
    box = np.array([filled.min(axis=0), filled.max(axis=0) + 1])
    axis = int(np.argmax(box[1] - box[0]))
    totals = np.cumsum(counts[box[0, 0] : box[1, 0], box[0, 1] : box[1, 1]].sum(axis=1 - axis))
    if totals[-1] <= 1.15 * MAX_BLOCK_POINTS or len(totals) == 1:
        yield box
        return
    num_blocks = np.ceil(totals[-1] / MAX_BLOCK_POINTS)
    first, second = box.copy(), box.copy()
    cut = np.abs(totals[:-1] - totals[-1] * (num_blocks // 2) / num_blocks).argmin()
    first[1, axis] = second[0, axis] = box[0, axis] + cut + 1
    yield from _boxes(counts, first)
    yield from _boxes(counts, second)


def _mask(box: np.ndarray, steps: int) -> np.ndarray:
    """Of the squares that lie within so many of a box."""
    mask, (low, high) = np.zeros((_GRID_SIDE, _GRID_SIDE), bool), (box + np.array([[-steps], [steps]])).clip(0)
    mask[low[0] : high[0], low[1] : high[1]] = True
    return mask.ravel()
