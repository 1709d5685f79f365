"""Covering a scene with crops, so that every point is seen with context around it."""

from typing import NamedTuple

import tensorflow as tf

from pointasnl_tf.ops import grid_subsample
from pointasnl_tf.pipelines.cropping import Blocks, Cropping, GridCrops, Window
from pointasnl_tf.pipelines.seeds import permutation, seed_for
from pointasnl_tf.pipelines.tile_index import TileIndex

COVERED_WEIGHT = (1 - 0.9**2) ** 2  # A round window covers what lies within 90% of its radius.
_SCAN_ROWS = 4096
_PUSH = 1.25  # How far past the open points' mean a centre goes. This needed the fewest crops.
_LATTICE_STEP = (0.7548776662, 0.5698402910, 0.0)  # The R2 sequence, whose multiples fill a square evenly.
_GOLDEN_STEP = 0.6180339887


class Crops(NamedTuple):
    rows: tf.Tensor  # (K, num_points) int32
    weights: tf.Tensor  # (K, num_points)
    centers: tf.Tensor  # (K, 3)


def cover(index: TileIndex, cropping: Cropping, wanted: tf.Tensor, vote: tf.Tensor) -> Crops:
    """Crops in which each of the `wanted` rows, a (size,) mask, has a positive weight. Each vote has other crops."""
    found = Crops(
        _array(tf.int32, cropping.num_points), _array(tf.float32, cropping.num_points), _array(index.points.dtype, 3)
    )
    if isinstance(cropping, Blocks):
        found = _cover_by_lattice(index, cropping, wanted, vote, found)
    else:
        found = _cover_greedily(index, cropping, wanted, vote, found)
    return Crops(*(array.concat() for array in found))


def _cover_by_lattice(index: TileIndex, blocks: Blocks, wanted: tf.Tensor, vote: tf.Tensor, found: Crops) -> Crops:
    points = index.at(tf.where(wanted)[:, 0])
    shift = tf.cast(vote, points.dtype) * _LATTICE_STEP + 0.5
    sides = tf.constant([blocks.size, blocks.size, blocks.size * blocks.HEIGHT], points.dtype)
    squares = grid_subsample(points / sides + shift, 1.0)
    count = tf.shape(squares.points)[0]
    # A block is centred on its points, so that one at the scene's edge is as full as a training block.
    low = tf.math.unsorted_segment_min(points, squares.cells, count)
    centers = (low + tf.math.unsorted_segment_max(points, squares.cells, count)) / 2

    def add(number: tf.Tensor, found: Crops) -> tuple[tf.Tensor, Crops]:
        center = tf.gather(centers, number)
        return number + 1, _append(found, blocks.window(index, center), center, blocks.num_points, vote)

    return tf.while_loop(lambda number, _: number < count, add, (0, found), parallel_iterations=1)[1]


def _cover_greedily(index: TileIndex, grid: GridCrops, wanted: tf.Tensor, vote: tf.Tensor, found: Crops) -> Crops:
    """Walks along the rows, and places a window beside each one that is still open."""
    share = tf.cast(vote, tf.float64) * _GOLDEN_STEP % 1
    first = tf.cast(share * tf.cast(index.size, tf.float64), tf.int32)

    def step(done: tf.Tensor, is_open: tf.Tensor, found: Crops) -> tuple[tf.Tensor, tf.Tensor, Crops]:
        ahead = (first + tf.range(done, tf.minimum(done + _SCAN_ROWS, index.size))) % index.size
        hits = tf.where(tf.gather(is_open, ahead))[:, 0]

        def place() -> tuple[tf.Tensor, tf.Tensor, Crops]:
            center = _center_beside(index, grid, tf.gather(ahead, hits[0]), is_open)
            window = grid.window(index, center)
            covered = _covered_rows(window)
            still_open = tf.tensor_scatter_nd_update(is_open, covered[:, None], tf.zeros_like(covered, tf.bool))
            return done + tf.cast(hits[0], tf.int32), still_open, _append(found, window, center, grid.num_points, vote)

        return tf.cond(tf.size(hits) > 0, place, lambda: (done + _SCAN_ROWS, is_open, found))

    state = (0, tf.ensure_shape(wanted, [None]), found)
    shapes = (tf.TensorShape([]), tf.TensorShape([None]), Crops(*[tf.TensorShape(None)] * 3))
    return tf.while_loop(lambda done, *_: done < index.size, step, state, shapes, parallel_iterations=1)[2]


def _center_beside(index: TileIndex, grid: GridCrops, row: tf.Tensor, is_open: tf.Tensor) -> tf.Tensor:
    """An open point amid those around `row`, which itself lies at the rim of what is covered."""
    rim = index.at(row)
    rows = _covered_rows(grid.window(index, rim))
    points = index.at(tf.gather(rows, tf.where(tf.gather(is_open, rows))[:, 0]))
    offsets = tf.cast(points - rim, tf.float32)
    return tf.gather(points, tf.argmin(grid.metric(offsets - _PUSH * tf.reduce_mean(offsets, axis=0))))


def _covered_rows(window: Window) -> tf.Tensor:
    return tf.gather(window.rows, tf.where(window.weights >= COVERED_WEIGHT)[:, 0])


def _append(found: Crops, window: Window, center: tf.Tensor, num_points: int, vote: tf.Tensor) -> Crops:
    """Cuts a window into shuffled crops, and fills the last with points from the first."""
    size, number = tf.size(window.rows), found.rows.size()
    count = (size + num_points - 1) // num_points
    order = permutation(size, seed_for(vote, number, "cover"))
    picks = tf.reshape(tf.gather(order, tf.range(count * num_points) % size), [-1, num_points])
    crops = (tf.gather(window.rows, picks), tf.gather(window.weights, picks), tf.tile(center[None], [count, 1]))
    return Crops(*(array.write(number, values) for array, values in zip(found, crops, strict=True)))


def _array(dtype: tf.DType, width: int) -> tf.TensorArray:
    return tf.TensorArray(dtype, 0, dynamic_size=True, infer_shape=False, element_shape=[None, width])
