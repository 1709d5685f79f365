"""A scene in the form that crops are taken from: local, perhaps subsampled, and sorted into tiles."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.clouds.spacing import sample_points
from pointasnl_tf.errors import InputError
from pointasnl_tf.ops.cells import pick
from pointasnl_tf.ops.grid_subsample import grid_subsample
from pointasnl_tf.ops.pieces import side_by_side
from pointasnl_tf.ops.z_order import z_order
from pointasnl_tf.pipelines.tile_index import TileIndex

# Local coordinates are rounded to this share of a cell, which removes the last digits of map coordinates.
_STEPS_PER_CELL = 1024
_EXACT_CELLS = 2.0**21  # So far from the origin, float32 still resolves a quarter of a cell.
_MAX_CELLS = 2.0**30
_ORIGIN_SAMPLE = 1024

NOISE_ROW = -2


class Scene(NamedTuple):
    """Row r of the scene is row `index.first_point + r` of `index.points`, `features` and `labels`."""

    index: TileIndex  # type: ignore[assignment]  # Hides tuple.index, which a scene has no use for.
    features: tf.Tensor
    labels: tf.Tensor | None

    def take(self, values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, self.index.first_point + tf.cast(rows, tf.int64))


def make_scene(
    xyz: tf.Tensor,
    features: tf.Tensor,
    labels: tf.Tensor | None,
    cell_size: float,
    subsample: bool,
    recenter: bool,
    find_noise: Callable[[tf.Tensor], tf.Tensor] | None = None,
    period: float | None = None,
) -> tuple[Scene, tf.Tensor]:
    """Returns the scene, and for each input point its row there, or -1 if it is not finite, or `NOISE_ROW`.

    Args:
        xyz, features, labels: (N, 3) float64, (N, C) float32, and (N,) int32 class indices or None.
        cell_size: The grid that orders the points and, with `subsample`, merges them.
        recenter: Whether coordinates count from the median point, so that moving the scene changes nothing.
        find_noise: Maps local points to a mask of those to leave out. The scene is then exactly that of the others.
        period: Makes coordinates count from the multiple of this length that lies near the median. Grids then lie
            where they do in any other part of the same survey.
    """
    is_used = is_finite = tf.reduce_all(tf.math.is_finite(xyz), axis=1)
    local = functools.partial(_local, cell_size=cell_size, recenter=recenter, period=period)
    points = local(_rows_where(xyz, is_used))
    if find_noise:
        is_noise = find_noise(points)
        is_used = _spread(tf.cast(is_noise, tf.int32), is_used, 1) == 0
        if period:
            points = _rows_where(points, ~is_noise)
        else:  # The median may have moved.
            points = tf.cond(tf.reduce_any(is_noise), lambda: local(_rows_where(xyz, is_used)), lambda: points)
    features, labels = (_rows_where(values, is_used) for values in (features, labels))
    if subsample:
        points, features, labels, rows = grid_subsample(points, cell_size, features, labels)
    else:
        order = z_order(points, cell_size)[0]
        rows = tf.math.invert_permutation(order)
        points, features, labels = (
            None if values is None else tf.gather(values, order) for values in (points, features, labels)
        )
    rows = tf.where(is_finite, _spread(rows, is_used, NOISE_ROW), -1)
    return Scene(TileIndex.of(points), features, labels), rows


def check_reach(cloud: PointCloud, cell_size: float, recenter: bool) -> None:
    """Refuses a cloud of which more than a few strays lie where local coordinates cannot resolve a cell."""
    sample = sample_points(cloud.positions[:: len(cloud) // 1000 + 1])
    offsets = sample - np.median(sample, axis=0) if recenter and len(sample) else sample
    if np.count_nonzero((np.abs(offsets) > _EXACT_CELLS * cell_size).any(axis=1)) > 0.05 * len(sample) + 10:
        origin = "the others. Split it" if recenter else "0, where this model expects the sensor. Move it there"
        raise InputError(
            f"Many points of {cloud.name} lie over {_EXACT_CELLS * cell_size / 1000:.3g} km from {origin}."
        )


def _rows_where(values: tf.Tensor | None, mask: tf.Tensor) -> tf.Tensor | None:
    """Makes no copy if all are kept."""
    if values is None:
        return None
    return tf.cond(tf.reduce_all(mask), lambda: values, lambda: tf.gather(values, tf.where(mask)[:, 0]))


def _spread(values: tf.Tensor, mask: tf.Tensor, fill: int) -> tf.Tensor:
    """Undoes `_rows_where` for int32 values, with `fill` in the other rows."""

    def spread() -> tf.Tensor:
        rank = tf.cumsum(tf.cast(mask, tf.int32)) * tf.cast(mask, tf.int32)
        return pick(tf.concat([[fill], values], axis=0), rank)

    return tf.cond(tf.size(values) == tf.size(mask), lambda: values, spread)


def _local(xyz: tf.Tensor, cell_size: float, recenter: bool, period: float | None) -> tf.Tensor:
    """float32 coordinates, made one axis at a time so that a large scene needs little memory."""
    step, reach = cell_size / _STEPS_PER_CELL, cell_size * _MAX_CELLS
    axes: list[tf.Tensor] = []
    for axis in range(3):
        with tf.control_dependencies(axes):
            values = xyz[:, axis]
        if recenter:  # The origin lies amid a cell: it is often on a floor, which a border would cut into two layers.
            values -= _origin(values, period) - cell_size / 2
        axes.append(tf.cast(tf.clip_by_value(tf.round(values / step) * step, -reach, reach), tf.float32))
    return side_by_side(axes)


def _origin(values: tf.Tensor, period: float | None) -> tf.Tensor:
    if period:  # Any multiple near the points will do.
        return tf.round(_origin(values[:: tf.size(values) // _ORIGIN_SAMPLE + 1], None) / period) * period
    return tf.raw_ops.NthElement(input=tf.pad(values, [[0, 1 - tf.sign(tf.size(values))]]), n=tf.size(values) // 2)
