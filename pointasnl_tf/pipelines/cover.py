"""Covering a scene with crops, so that every point is seen with context around it."""

from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from pointasnl_tf.ops.grid_subsample import grid_subsample
from pointasnl_tf.pipelines.cropping import Blocks, Cropping, GridCrops, Window
from pointasnl_tf.pipelines.seeds import permutation, seed_for
from pointasnl_tf.pipelines.tile_index import TileIndex

COVERED_WEIGHT = (1 - 0.9**2) ** 2  # A round window covers what lies within 90% of its radius.
_SCAN_ROWS = 4096
_PUSH = 1.25  # How far past the open points' mean a centre goes. This needed the fewest crops.
_LATTICE_STEP = (0.7548776662, 0.5698402910, 0.0)  # The R2 sequence, whose multiples fill a square evenly.
_GOLDEN_STEP = 0.6180339887


class Crops(NamedTuple):
    """Lists with an entry for each crop."""

    rows: tf.TensorArray  # (num_points,) int32
    weights: tf.TensorArray  # (num_points,)
    centers: tf.TensorArray  # (3,)


class Wanted(NamedTuple):
    """The rows that need an answer, among those from `first` on."""

    first: tf.Tensor | int
    mask: tf.Tensor  # Its last entry is False, and stands for all rows outside.

    @classmethod
    def of(cls, mask: tf.Tensor, first: tf.Tensor | int = 0) -> Self:
        return cls(first, tf.pad(mask, [[0, 1]]))

    def slots(self, rows: tf.Tensor) -> tf.Tensor:
        """The entry of the mask for each row."""
        return tf.minimum(tf.where(rows < self.first, tf.int32.max, rows - self.first), tf.size(self.mask) - 1)


def cover(index: TileIndex, cropping: Cropping, wanted: Wanted, vote: tf.Tensor) -> Crops:
    """Crops in which each wanted row has a positive weight. Each vote has other crops."""
    found = Crops(_array(tf.int32, cropping.num_points), _array(tf.float32, cropping.num_points), _array(tf.float32, 3))
    if isinstance(cropping, Blocks):
        return _cover_by_lattice(index, cropping, wanted, vote, found)
    return _cover_greedily(index, cropping, wanted, vote, found)


def _cover_by_lattice(index: TileIndex, blocks: Blocks, wanted: Wanted, vote: tf.Tensor, found: Crops) -> Crops:
    rows = wanted.first + tf.cast(tf.where(wanted.mask)[:, 0], tf.int32)
    points = tf.cast(index.at(rows), tf.float64)
    shift = tf.cast(vote, points.dtype) * _LATTICE_STEP + 0.5
    sides = tf.constant([blocks.size, blocks.size, blocks.size * blocks.HEIGHT], points.dtype)
    squares = grid_subsample(points / sides + shift, 1.0)
    count = tf.shape(squares.points)[0]
    # A block is centred on its points, so that one at the scene's edge is as full as a training block.
    low = tf.math.unsorted_segment_min(points, squares.cells, count)
    centers = tf.cast((low + tf.math.unsorted_segment_max(points, squares.cells, count)) / 2, tf.float32)

    def add(number: tf.Tensor, found: Crops) -> tuple[tf.Tensor, Crops]:
        center = tf.gather(centers, number)
        return number + 1, _append(found, blocks.window(index, center), center, blocks.num_points, vote)

    return tf.while_loop(lambda number, _: number < count, add, (0, found), parallel_iterations=1)[1]


def _cover_greedily(index: TileIndex, grid: GridCrops, wanted: Wanted, vote: tf.Tensor, found: Crops) -> Crops:
    """Walks along the rows, and places a window beside each one that is still open."""
    size = tf.size(wanted.mask)
    start = tf.cast(tf.cast(vote, tf.float64) * _GOLDEN_STEP % 1 * tf.cast(size, tf.float64), tf.int32)

    def step(done: tf.Tensor, is_open: tf.Tensor, found: Crops) -> tuple[tf.Tensor, tf.Tensor, Crops]:
        ahead = (start + tf.range(done, tf.minimum(done + _SCAN_ROWS, size))) % size
        hits = tf.where(tf.gather(is_open, ahead))[:, 0]

        def place() -> tuple[tf.Tensor, tf.Tensor, Crops]:
            # The first open row lies at the rim of what is covered. The centre goes amid the open points around it.
            rim = index.at(wanted.first + tf.gather(ahead, hits[0]))
            around = _covered_rows(grid.window(index, rim))
            points = index.at(tf.gather(around, tf.where(tf.gather(is_open, wanted.slots(around)))[:, 0]))
            offsets = points - rim
            center = tf.gather(points, tf.argmin(grid.metric(offsets - _PUSH * tf.reduce_mean(offsets, axis=0))))
            window = grid.window(index, center)
            covered = wanted.slots(_covered_rows(window))
            still_open = tf.raw_ops.InplaceUpdate(x=is_open, i=covered, v=tf.zeros_like(covered, tf.bool))
            return done + tf.cast(hits[0], tf.int32), still_open, _append(found, window, center, grid.num_points, vote)

        return tf.cond(tf.size(hits) > 0, place, lambda: (done + _SCAN_ROWS, is_open, found))

    # The mask is a copy that changes in place: a scatter would copy all of it for every crop.
    state = (0, tf.raw_ops.DeepCopy(x=wanted.mask), found)
    return tf.while_loop(lambda done, *_: done < size, step, state, parallel_iterations=1)[2]


def _covered_rows(window: Window) -> tf.Tensor:
    return tf.gather(window.rows, tf.where(window.weights >= COVERED_WEIGHT)[:, 0])


def _append(found: Crops, window: Window, center: tf.Tensor, num_points: int, vote: tf.Tensor) -> Crops:
    """Cuts a window into shuffled crops, and fills the last with points from the first."""
    size, number = tf.size(window.rows), found.rows.size()
    count = (size + num_points - 1) // num_points
    fixed_order = np.random.RandomState(0).permutation(num_points).astype(np.int32)  # This generator never changes.
    order = tf.cond(
        size == num_points, lambda: tf.constant(fixed_order), lambda: permutation(size, seed_for(vote, number, "cover"))
    )  # Most round windows are exactly one crop, and need no sort of their own.
    picks = tf.reshape(tf.gather(order, tf.range(count * num_points) % size), [-1, num_points])
    crops = (tf.gather(window.rows, picks), tf.gather(window.weights, picks), tf.tile(center[None], [count, 1]))
    places = number + tf.range(count)
    return Crops(*(array.scatter(places, values) for array, values in zip(found, crops, strict=True)))


def _array(dtype: tf.DType, width: int) -> tf.TensorArray:
    return tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=[width])
