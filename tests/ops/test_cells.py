"""The ops of the pyramid of grids, against NumPy and SciPy."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from pointasnl_tf import ops
from pointasnl_tf.ops import library
from pointasnl_tf.ops.cells import cell_argmin, cell_max, cell_mean, cell_neighbors, number_rows, pick
from pointasnl_tf.ops.pyramid import pyramid
from pointasnl_tf.ops.z_order import z_order
from support.clouds_for_ops import clouds

quick = settings(max_examples=25, deadline=None, derandomize=True)


def hill(count, side, seed=0):
    x, y = np.random.default_rng(seed).uniform(0, side, (2, count))
    return np.column_stack([x, y, 5 * np.sin(x / 9) + 0.2 * y]).astype(np.float32)


@quick
@given(st.integers(0, 500), st.integers(2, 4), st.sampled_from([2, 9, 2**31]), st.integers(0, 99))
def test_rows_are_numbered_as_they_first_appear(form, count, width, limit, seed):
    keys, seen = np.random.default_rng(seed).integers(-limit, limit, (count, width), np.int32), {}
    with form():
        numbers, size = number_rows(tf.constant(keys))
    assert numbers.numpy().tolist() == [seen.setdefault(tuple(row), len(seen)) for row in keys] and size == len(seen)


def test_means_and_maxima_of_cells(form):
    random = np.random.default_rng(0)
    values, parents = random.standard_normal((900, 19), np.float32), random.permutation(900).astype(np.int32) % 70
    with form():
        means, maxima = (op(tf.constant(values), tf.constant(parents), 70) for op in (cell_mean, cell_max))
    np.testing.assert_allclose(means, [values[parents == cell].mean(0) for cell in range(70)], atol=1e-6)
    np.testing.assert_array_equal(maxima, [values[parents == cell].max(0) for cell in range(70)])


def test_the_first_lowest_point_of_each_cell_is_picked(form):
    values, parents = tf.constant([3.0, 1.0, 2.0, 1.0, -4.0]), tf.constant([0, 2, 0, 2, 3])
    with form():
        rows = cell_argmin(values, parents, 4)
        picked = pick(tf.constant([10, -1, 12, 13, 14, 15]), rows[None])
    assert rows.numpy().tolist() == [2, 5, 1, 4] and picked.numpy().tolist() == [[12, 15, -1, 14]]


def literal_neighbors(points, parents, around):
    rows = []
    for point, cell in enumerate(parents):
        cells = [cell, *(other for other in around[cell] if other != cell)]
        candidates = np.concatenate([np.flatnonzero(parents == each) for each in cells])[:48]
        squares = np.square(points[candidates] - points[point])
        rounded = (squares[:, 0] + squares[:, 1] + squares[:, 2]).view(np.int32) >> 6
        rows.append([*candidates[np.argsort(rounded, kind="stable")], *[point] * 16][:16])
    return rows


@quick
@given(clouds, st.sampled_from([1, 5, 40]))
def test_each_levels_neighbours_are_the_nearest_candidates_of_the_own_cloud(form, points, scale):
    with form():
        levels = pyramid(tf.constant(points * scale), (2, 3))
    for level, coarser in itertools.pairwise(levels):
        arrays = (each.numpy() for each in (level.points, level.parents, coarser.neighbors))
        np.testing.assert_array_equal(level.neighbors, literal_neighbors(*arrays))
    for level in levels:
        assert (level.clouds.numpy()[level.neighbors] == level.clouds.numpy()[:, None]).all()


def test_on_a_surface_they_are_nearly_all_the_true_nearest(form):
    with form():
        levels = pyramid(tf.constant(hill(20_000, 140)[None]), (2, 2, 2))
    for level in levels:
        true = KDTree(level.points).query(level.points, 16)[1]
        assert (true[:, :, None] == level.neighbors.numpy()[:, None]).any(axis=2).mean() > 0.98


@quick
@given(clouds, st.sampled_from([1e-3, 0.1, 3.0]))
def test_both_forms_sort_alike(points, cell_size):
    compiled = z_order(tf.constant(points[0]), cell_size)
    with ops.use("portable"):
        np.testing.assert_array_equal(compiled, z_order(tf.constant(points[0]), cell_size))


POINTS, ROWS, AROUND = np.zeros((5, 3), np.float32), np.zeros(5, np.int32), np.zeros((2, 16), np.int32)


@pytest.mark.parametrize(
    ("message", "name", "arguments"),
    [
        ("2 to 4 columns", "number_rows", (AROUND,)),
        ("rows of the kernel", "dense_input_grad", (POINTS, POINTS, 3, 3)),
        ("parents must lie in", "cell_mean", (POINTS, 2, ROWS + 2)),
        ("parents must lie in", "cell_max", (POINTS, 2, ROWS - 1)),
        ("parents must lie in", "cell_argmin", (POINTS[:, 0], 2, ROWS + 2)),
        ("rows must lie in", "pick", (POINTS[:, 0], ROWS + 5)),
        ("around must lie in", "cell_neighbors", (POINTS, AROUND + 2, ROWS)),
        ("points must be finite", "cell_neighbors", (POINTS * np.nan, AROUND, ROWS)),
        ("neighbors must lie in", "max_difference", (POINTS, ROWS[:, None] + 5)),
        ("neighbors must hold 1 to 64", "position_code", (POINTS, np.zeros((5, 65), np.int32), POINTS)),
        ("sizes must lie", "local_shape", (POINTS, ROWS[:, None], [2])),
        ("within 2e9 cells", "z_order", (POINTS + 1e30, 1.0)),
    ],
)
def test_kernels_refuse_bad_arguments(message, name, arguments):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        library.run(name, *arguments)


def test_distances_that_overflow_find_no_wrong_index(form):
    points = np.float32([[0, 0, 0], [3e38, 0, 0], [-3e38, 0, 0]])
    with form():
        neighbors = cell_neighbors(tf.constant(points), tf.constant(ROWS[:3]), tf.constant(AROUND[:1]))
    np.testing.assert_array_equal(neighbors, np.repeat([[0], [1], [2]], 16, axis=1))
