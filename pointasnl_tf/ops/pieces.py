"""Keeping the temporaries of a portable definition small."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from pointasnl_tf.ops import device
from pointasnl_tf.ops.form import is_compiled

_VALUES_FOR_A_CPU = 1 << 20  # They stay in cache, and in memory that the allocator reuses.
_VALUES_FOR_A_GPU = 1 << 27


def clouds_per_batch(num_points: int) -> int:
    """How many clouds to give a network at once. The portable form's rows for each edge soon outgrow a CPU's cache."""
    is_roomy = is_compiled(tf.constant(0.0)) or device.is_gpu()
    return -(-(32768 if is_roomy else 4096) // num_points)


def in_pieces(function: Callable[..., Any], inputs: Sequence[tf.Tensor], row_size: int | tf.Tensor, dtypes: Any) -> Any:
    """function(*inputs), computed for a few rows at a time.

    Args:
        function: Treats each row on its own, and accepts rows of zeros.
        inputs: (batch, rows, ...) tensors, like the function's results.
        row_size: The values in the function's largest temporary for one row of one cloud.
        dtypes: Of the results.
    """
    budget = _VALUES_FOR_A_GPU if device.is_gpu() else _VALUES_FOR_A_CPU
    known = inputs[0].shape[:2]
    if known.is_fully_defined() and isinstance(row_size, int) and known.num_elements() * row_size <= 4 * budget:
        return function(*inputs)

    batch, rows = tf.unstack(tf.shape(inputs[0])[:2])
    most_rows = tf.maximum(budget // tf.maximum(batch, 1) // tf.maximum(row_size, 1), 1)
    count = tf.maximum(-(-rows // most_rows), 1)
    size = -(-rows // count)

    def cut(whole: tf.Tensor) -> tf.Tensor:
        padded = tf.pad(whole, [[0, 0], [0, count * size - rows], *[[0, 0]] * (whole.shape.rank - 2)])
        pieces = _swap(tf.reshape(padded, tf.concat([[batch, count, size], tf.shape(whole)[2:]], 0)))
        return tf.ensure_shape(pieces, [None, whole.shape[0], None, *whole.shape[2:]])

    def join(pieces: tf.Tensor) -> tf.Tensor:
        whole = tf.reshape(_swap(pieces), tf.concat([[batch, count * size], tf.shape(pieces)[3:]], 0))
        return tf.ensure_shape(whole[:, :rows], [*known, *pieces.shape[3:]])

    pieces = tuple(cut(whole) for whole in inputs)
    results = tf.map_fn(lambda piece: function(*piece), pieces, fn_output_signature=dtypes, parallel_iterations=4)
    return tf.nest.map_structure(join, results)


def rows_in_pieces(
    function: Callable[..., tf.Tensor], inputs: Sequence[tf.Tensor], row_size: int, dtype: tf.DType
) -> tf.Tensor:
    """`in_pieces` for tensors that have no batch axis, and one result."""
    batched = [whole[None] for whole in inputs]
    result = in_pieces(
        lambda *pieces: function(*(tf.squeeze(piece, 0) for piece in pieces))[None], batched, row_size, dtype
    )
    return tf.squeeze(result, 0)


def side_by_side(columns: Sequence[tf.Tensor]) -> tf.Tensor:
    """(N, len(columns)) from (N,) columns. `tf.stack` along the last axis copies one value at a time."""
    return tf.transpose(tf.stack(columns))


def _swap(tensor: tf.Tensor) -> tf.Tensor:
    return tf.transpose(tensor, [1, 0, *range(2, tensor.shape.rank)])
