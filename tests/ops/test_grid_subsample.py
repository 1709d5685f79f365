import collections

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from pointasnl_tf.ops import grid_subsample


@given(st.integers(0, 2**16), st.integers(0, 200), st.sampled_from([0.07, 0.5, 30.0]), st.sampled_from([0, 4.5e6]))
def test_matches_a_dictionary_of_cells(seed, count, cell_size, offset):
    random = np.random.default_rng(seed)
    points = random.normal(0, 0.4, (count, 3)) + offset
    features, labels = random.random((count, 2), np.float32), random.choice([-1, 0, 2, 255], count)
    members = collections.defaultdict(list)
    for row, point in enumerate(points):
        members[tuple(np.floor(point / cell_size))].append(row)

    result = [values.numpy() for values in grid_subsample(points, cell_size, features, labels)]

    assert len(result[0]) == len(members)
    for rows in members.values():
        cell = result[3][rows[0]]
        votes = labels[rows][labels[rows] >= 0]
        np.testing.assert_allclose(result[0][cell], points[rows].mean(axis=0), rtol=1e-12)
        np.testing.assert_allclose(result[1][cell], features[rows].mean(axis=0), rtol=1e-5)
        assert result[2][cell] == (np.bincount(votes).argmax() if len(votes) else -1)
        assert (result[3][rows] == cell).all()


def test_keeps_far_points_apart_in_a_graph():
    points = np.array([[0, 0, 0], [2e6, 0, 0], [0, -2e6, 0], [0, 0, 2e6], [-2e6, 2e6, -2e6]], np.float32)
    points = np.tile(np.vstack([points, 2**11 * np.eye(3, dtype=np.float32)]), (3, 1))  # 2**21 cells share low bits.
    traced = tf.function(lambda points: grid_subsample(points, 2**-10), [tf.TensorSpec([None, 3])])
    result = traced(points)
    assert len(result.points) == 8
    np.testing.assert_array_equal(tf.gather(result.points, result.cells), points)


@pytest.mark.parametrize(
    ("arguments", "error", "culprit"),
    [
        ((np.zeros((4, 2)), 1), ValueError, "points"),
        ((np.zeros((4, 3)), 0), ValueError, "cell_size"),
        ((np.zeros((4, 3)), 1, np.zeros((3, 1))), ValueError, "features"),
        ((np.zeros((4, 3)), 1, None, np.zeros(5, int)), ValueError, "labels"),
        ((np.full((4, 3), np.nan), 1), tf.errors.InvalidArgumentError, "points must be finite"),
    ],
)
def test_bad_arguments_are_named(arguments, error, culprit):
    with pytest.raises(error, match=culprit):
        grid_subsample(*arguments)
