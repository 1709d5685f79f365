"""Sorting points by their grid cells along a Z-order curve, so that neighbours in the list are close in space."""

import numpy as np
import tensorflow as tf

from pointasnl_tf.ops import library
from pointasnl_tf.ops.form import is_compiled

_KEY_BITS = 21  # Of each axis.
_MIDDLE = 2 ** (_KEY_BITS - 1)  # One key tells apart the cells that are nearer to 0 than this.
_MAX_CELL = 2**31 - 2**_KEY_BITS
# Each 11-bit number, with two zeros after every bit.
_SPREAD = ((np.arange(2**11)[:, None] >> np.arange(11) & 1) << 3 * np.arange(11)).sum(axis=1)


def z_order(points: tf.Tensor, cell_size: float) -> tuple[tf.Tensor, tf.Tensor]:
    """The permutation that sorts (N, 3) points by cell, and for each sorted point whether it is its cell's first.

    It works one axis at a time and uses no hash table, which keeps its memory near that of the points themselves.
    """
    corners = tf.cast([tf.reduce_min(points), tf.reduce_max(points)], tf.float64) / cell_size
    is_usable = tf.reduce_all(tf.math.is_finite(points)) & (corners[0] > -_MAX_CELL) & (corners[1] < _MAX_CELL)
    with tf.control_dependencies([tf.Assert(is_usable, ["points must be finite, and within 2e9 cells of 0."])]):
        order, is_first = _by_low_bits(points, cell_size)

    def by_high_bits_too() -> tuple[tf.Tensor, tf.Tensor]:
        keys = tf.gather(_keys(points, cell_size, first_bit=_KEY_BITS), order)
        high, again = tf.math.top_k(keys, tf.size(order))  # Ties keep their order.
        return tf.gather(order, again), _differs(high) | _differs(
            tf.gather(tf.cumsum(tf.cast(is_first, tf.int32)), again)
        )

    is_wide = tf.reduce_max(tf.abs(corners)) >= _MIDDLE
    return tf.cond(is_wide, by_high_bits_too, lambda: (order, is_first))


def _by_low_bits(points: tf.Tensor, cell_size: float) -> tuple[tf.Tensor, tf.Tensor]:
    if is_compiled(points):
        order, is_first = library.run("z_order", points, tf.constant(cell_size, tf.float64))
        return library.shaped(order, points.shape[0]), library.shaped(is_first, points.shape[0]) > 0
    keys, order = tf.math.top_k(_keys(points, cell_size, first_bit=0), tf.shape(points)[0])
    return order, _differs(keys)


def _keys(points: tf.Tensor, cell_size: float, first_bit: int) -> tf.Tensor:
    """Interleaves 21 bits of each of the cell's three coordinates."""
    keys = tf.constant(0, tf.int64)
    for axis in range(3):
        with tf.control_dependencies([keys]):
            cells = tf.cast(tf.floor(tf.cast(points[:, axis], tf.float64) / cell_size), tf.int32) + _MIDDLE
        cells = tf.bitwise.bitwise_and(tf.bitwise.right_shift(cells, first_bit), 2**_KEY_BITS - 1)
        keys = 2 * keys + tf.gather(_SPREAD, tf.bitwise.bitwise_and(cells, 2**11 - 1))
        with tf.control_dependencies([keys]):
            keys += tf.gather(_SPREAD[: 2**10] << 33, tf.bitwise.right_shift(cells, 11))
    return keys


def _differs(keys: tf.Tensor) -> tf.Tensor:
    """Whether each key, none of them negative, differs from the one before."""
    return keys != tf.pad(keys, [[1, 0]], constant_values=-1)[:-1]


tf.no_gradient("PointasnlZOrder")
