"""The Point Attention Network's multi-directional search."""

import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.internals import is_under_xla
from pointasnl_tf.ops import checks, device, library
from pointasnl_tf.ops.form import is_compiled
from pointasnl_tf.ops.pieces import in_pieces

DIRECTIONS = 16


def directional_neighbors(
    points: tf.Tensor, radius: float | tf.Tensor, per_bin: int = 1, up_axis: int = 2
) -> tf.Tensor:
    """Cuts the ball around each point into 16 direction bins, and finds the nearest points in each.

    The bins are 8 sectors of 45° around the up axis, in the upper and in the lower half. With w the offset along that
    axis and u, v those along the next two in cyclic order, a point's bin is
    8 (w < 0) + 4 (v < 0) + 2 (u < 0) + (|u| < |v|). Points on the rim or at the center's own position are in no bin.
    Ties go to the lowest index, and a short bin is filled with the center.

    Args:
        points: (batch, points, 3), finite.
        radius: That of the ball.
        per_bin: Neighbours in each bin.
        up_axis: 0, 1 or 2, for x, y or z.

    Returns:
        (batch, points, 16 * per_bin) int32 indices, bin by bin and nearest first.
    """
    points = tf.stop_gradient(checks.as_points("points", points))
    radius = checks.as_radius(radius, points)
    if checks.as_count("per_bin", per_bin) == 0 or up_axis not in (0, 1, 2):
        raise InputError(f"per_bin must be positive, and up_axis 0, 1 or 2, not {per_bin} and {up_axis}")
    if is_compiled(points, has_cuda_kernel=True):
        neighbors = library.run(
            "directional_neighbors", checks.finite_for_kernel("points", points), radius, per_bin, up_axis
        )
    else:
        points = checks.finite("points", points)
        batch, count = checks.size_of(points, 0), checks.size_of(points, 1)
        own = tf.broadcast_to(tf.range(count)[:, None], [batch, count, 1])
        # XLA would pad the list of near pairs to all pairs, and a GPU would keep it on the host.
        search = _among_all_pairs if is_under_xla() or device.is_gpu() else _among_near_pairs
        found = in_pieces(lambda some: search(points, some, radius, per_bin, up_axis), [points], count, tf.int32)
        neighbors = tf.where(found < count, found, own)
    return library.shaped(neighbors, *points.shape[:2], DIRECTIONS * per_bin)


def _bins(offsets: list[tf.Tensor], up_axis: int, dtype: tf.DType) -> tf.Tensor:
    w, u, v = (offsets[(up_axis + i) % 3] for i in range(3))
    return sum(tf.cast(bit, dtype) * 2**i for i, bit in enumerate([tf.abs(u) < tf.abs(v), u < 0, v < 0, w < 0]))


def _among_all_pairs(points: tf.Tensor, centers: tf.Tensor, radius: tf.Tensor, per_bin: int, up_axis: int) -> tf.Tensor:
    """Empty slots hold the number of points. Indices are floats until the end, which a GPU keeps to itself."""
    dx, dy, dz = offsets = [points[:, None, :, i] - centers[:, :, None, i] for i in range(3)]
    distances, far = dx * dx + dy * dy + dz * dz, tf.constant(float("inf"), points.dtype)
    bins = tf.where((distances > 0) & (distances < radius * radius), _bins(offsets, up_axis, points.dtype), -1)
    count = tf.cast(tf.shape(points)[1], points.dtype)
    indices = tf.range(count)

    def nearest_in(number: tf.Tensor) -> tf.Tensor:
        waiting, ranks = tf.where(bins == number, distances, far), []
        for _ in range(per_bin):
            is_nearest = (waiting == tf.reduce_min(waiting, axis=2, keepdims=True)) & (waiting < far)
            ranks.append(tf.minimum(tf.reduce_min(tf.where(is_nearest, indices, count), axis=2, keepdims=True), count))
            waiting = tf.where(indices == ranks[-1], far, waiting)
        return tf.concat(ranks, axis=2)

    found = tf.map_fn(nearest_in, tf.range(DIRECTIONS, dtype=points.dtype), parallel_iterations=1)
    shape = [tf.shape(centers)[0], tf.shape(centers)[1], DIRECTIONS * per_bin]
    return tf.cast(tf.reshape(tf.transpose(found, [1, 2, 0, 3]), shape), tf.int32)


def _among_near_pairs(
    points: tf.Tensor, centers: tf.Tensor, radius: tf.Tensor, per_bin: int, up_axis: int
) -> tf.Tensor:
    """Empty slots hold the largest int32."""
    dx, dy, dz = (tf.math.squared_difference(points[:, None, :, i], centers[:, :, None, i]) for i in range(3))
    distances = dx + dy + dz
    pairs = tf.cast(tf.where(distances < radius * radius), tf.int32)
    distances, (cloud, center, point) = tf.gather_nd(distances, pairs), tf.unstack(pairs, axis=1)
    offsets = tf.gather_nd(points, tf.stack([cloud, point], 1)) - tf.gather_nd(centers, pairs[:, :2])
    bins = _bins(tf.unstack(offsets, 3, axis=1), up_axis, tf.int32)

    batch, num_centers = tf.shape(centers)[0], tf.shape(centers)[1]
    slots, num_slots = (cloud * num_centers + center) * DIRECTIONS + bins, batch * num_centers * DIRECTIONS
    waiting, ranks = distances > 0, []
    for _ in range(per_bin):
        least = tf.math.unsorted_segment_min(distances, tf.where(waiting, slots, -1), num_slots)
        nearest = waiting & (distances == tf.gather(least, slots))
        ranks.append(tf.math.unsorted_segment_min(point, tf.where(nearest, slots, -1), num_slots))
        waiting &= point != tf.gather(ranks[-1], slots)
    return tf.reshape(tf.stack(ranks, axis=1), [batch, num_centers, DIRECTIONS * per_bin])


tf.no_gradient("PointasnlDirectionalNeighbors")
