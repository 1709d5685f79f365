"""The cells of a grid as the next coarser level of a cloud.

These ops take one flat list of points, which may hold several clouds. `parents` gives the number of each point's cell.
"""

import tensorflow as tf

from pointasnl_tf.ops import checks, library
from pointasnl_tf.ops.form import is_compiled
from pointasnl_tf.ops.pieces import rows_in_pieces

NETWORK_CELL = 0.04  # The networks were designed for cells of this size, in their own units.
NUM_NEIGHBORS = 16
NUM_CANDIDATES = 48
_RANK_BITS = 63
_FAR = 0x7F800000  # The bits of infinity.


def number_rows(keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Numbers the distinct rows of (N, 2 to 4) int32 keys in the order in which they first appear, and counts them."""
    if is_compiled(tf.constant(0.0)):
        numbers, count = library.run("number_rows", keys)
        return library.shaped(numbers, keys.shape[0]), library.shaped(count)
    numbers, *columns = tf.unstack(keys, axis=1)
    for column in columns:
        distinct, numbers = tf.unique(tf.cast(numbers, tf.int64) * 2**32 + tf.cast(column, tf.int64))
    return numbers, tf.size(distinct)


def cell_mean(values: tf.Tensor, parents: tf.Tensor, num_cells: tf.Tensor) -> tf.Tensor:
    """Each cell's mean of (N, C) values, summed in float64."""
    if is_compiled(values):
        return library.shaped(library.run("cell_mean", values, num_cells, parents), None, values.shape[1])
    counts = tf.math.unsorted_segment_sum(tf.ones_like(parents, tf.float64), parents, num_cells)
    width = values.shape[1]
    means: list[tf.Tensor] = []  # A column at a time, so that a large scene needs little memory.
    for columns in [slice(column, column + 1) for column in range(width)] if width else [slice(None)]:
        with tf.control_dependencies(means):
            sums = tf.math.unsorted_segment_sum(tf.cast(values[:, columns], tf.float64), parents, num_cells)
        means.append(tf.cast(sums / tf.maximum(counts, 1)[:, None], values.dtype))
    return tf.concat(means, axis=1)


def cell_max(values: tf.Tensor, parents: tf.Tensor, num_cells: tf.Tensor) -> tf.Tensor:
    """Each cell's maximum of (N, C) values."""
    if is_compiled(values):
        return library.shaped(library.run("cell_max", values, num_cells, parents), None, values.shape[1])
    return tf.math.unsorted_segment_max(values, parents, num_cells)


def cell_argmin(values: tf.Tensor, parents: tf.Tensor, num_cells: tf.Tensor) -> tf.Tensor:
    """For (N,) values, the first of each cell's points that has its lowest, or N if the cell is empty."""
    if is_compiled(values):
        return library.shaped(library.run("cell_argmin", values, num_cells, parents), None)
    is_lowest = values == tf.gather(tf.math.unsorted_segment_min(values, parents, num_cells), parents)
    rows = tf.where(is_lowest, tf.range(tf.size(values)), tf.int32.max)
    return tf.minimum(tf.math.unsorted_segment_min(rows, parents, num_cells), tf.size(values))


def pick(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`tf.gather` of (N,) float32 or int32 values, which makes a call to copy each one. It has no gradient."""
    if not is_compiled(tf.constant(0.0)):
        return tf.gather(values, rows)
    picked = library.run("pick", tf.bitcast(values, tf.float32), rows)
    return tf.bitcast(library.shaped(picked, *rows.shape), values.dtype)


def cell_neighbors(points: tf.Tensor, parents: tf.Tensor, around: tf.Tensor) -> tf.Tensor:
    """Finds each point's 16 nearest among the points of the cells around its own, in a time that no cloud can raise.

    A point's candidates are the first 48 points of its own cell and then of the others, in their order. On a surface
    with about four points a cell, they nearly always hold the true neighbours. Squared distances are compared in
    float32 without their last 6 bits, and ties go to the first candidate.

    Args:
        points: (N, 3), finite.
        parents: (N,)
        around: (cells, 16), each cell's neighbours, nearest first. A row is filled up with the cell itself.

    Returns:
        (N, 16) int32 indices, nearest first. A row is filled up with the point itself.
    """
    points = tf.cast(tf.stop_gradient(points), tf.float32)
    if is_compiled(points):
        return library.shaped(library.run("cell_neighbors", points, around, parents), points.shape[0], NUM_NEIGHBORS)
    size = tf.shape(points)[0]
    candidates = _candidates(parents, around)
    padded = tf.pad(checks.finite("points", points), [[0, 1], [0, 0]], constant_values=float("inf"))
    axes = [tf.gather(axis, candidates) for axis in tf.unstack(padded, axis=1)]

    def search(points: tf.Tensor, parents: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
        dx, dy, dz = (tf.math.squared_difference(tf.gather(axes[i], parents), points[:, i, None]) for i in range(3))
        bits = tf.bitwise.bitwise_or(tf.bitcast(dx + dy + dz, tf.int32), _RANK_BITS)
        keys, ranks = tf.math.top_k(-bits, NUM_NEIGHBORS)  # Ties go to the lowest rank.
        found = tf.gather(tf.reshape(candidates, [-1]), NUM_CANDIDATES * parents[:, None] + ranks)
        return tf.where(keys > -_FAR, found, own[:, None])

    return rows_in_pieces(search, [points, parents, tf.range(size)], 4 * NUM_CANDIDATES, tf.int32)


def _candidates(parents: tf.Tensor, around: tf.Tensor) -> tf.Tensor:
    """(cells, 48) points. A short row is filled up with the number of points."""
    size, own = tf.size(parents), tf.range(tf.shape(around)[0])[:, None]
    sizes = tf.math.unsorted_segment_sum(tf.ones_like(parents), parents, tf.size(own))
    starts = tf.cumsum(sizes, exclusive=True)
    others = tf.where(around == own, 0, tf.gather(sizes, around))
    filler = tf.ones_like(own)
    lengths = tf.concat([sizes[:, None], others, NUM_CANDIDATES * filler], axis=1)
    lengths = tf.minimum(lengths, tf.nn.relu(NUM_CANDIDATES - tf.cumsum(lengths, axis=1, exclusive=True)))
    starts = tf.reshape(tf.concat([starts[:, None], tf.gather(starts, around), size * filler], axis=1), [-1])
    places = tf.raw_ops.RaggedRange(starts=starts, limits=starts + tf.reshape(lengths, [-1]), deltas=1)
    members = tf.concat([tf.math.top_k(-parents, size).indices, tf.fill([NUM_CANDIDATES], size)], axis=0)
    return tf.reshape(tf.gather(members, places.rt_dense_values), [-1, NUM_CANDIDATES])


@tf.RegisterGradient("PointasnlCellMax")
def _cell_max_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    return library.input_gradients(op, library.run("cell_max_grad", *op.inputs, op.outputs[0], gradient))


@tf.RegisterGradient("PointasnlCellMean")
def _cell_mean_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    _, num_cells, parents = op.inputs
    counts = tf.math.unsorted_segment_sum(tf.ones_like(parents, gradient.dtype), parents, num_cells)
    return library.input_gradients(op, tf.gather(gradient / counts[:, None], parents))


for _name in ("NumberRows", "CellArgmin", "Pick", "CellNeighbors"):
    tf.no_gradient(f"Pointasnl{_name}")
