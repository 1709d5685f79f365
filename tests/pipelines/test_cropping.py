import functools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from pointasnl_tf.pipelines import Blocks, GridCrops
from pointasnl_tf.pipelines.cover import COVERED_WEIGHT, Wanted, cover
from pointasnl_tf.pipelines.scene import make_scene


def index_of(xyz, cell_size=0.01):
    features = tf.zeros([len(xyz), 0])
    return make_scene(tf.constant(xyz), features, None, cell_size, subsample=False, recenter=False)[0].index


def stacked(crops):
    return crops._make(array.stack() for array in crops)


@functools.cache
def uneven_index(count):
    """Dense in the middle and sparse outside, like a LiDAR sweep."""
    return index_of(np.random.default_rng(count).standard_t(3, (count, 3)) * [2, 2, 0.5])


@given(st.sampled_from([1, 63, 65, 4097, 270_001]), st.sampled_from([1, 64, 1000]), st.floats(0, 1), st.booleans())
def test_a_window_is_the_nearest_points(count, num_points, where, upright):
    index = uneven_index(count)
    center = index.points[int(where * (count - 1))]
    distances = np.linalg.norm((index.points - center).numpy() * [1, 1, 0.125 if upright else 1], axis=1)
    window = GridCrops(1.0, num_points, upright=upright).window(index, center)
    assert set(window.rows.numpy()) == set(np.argsort(distances)[:num_points])


@given(st.floats(0, 1))
def test_balls_and_blocks_match_scipy(where):
    index = uneven_index(4097)
    points = index.points.numpy()
    center = points[int(where * 4096)]
    ball = GridCrops(0.01, radius=1.3).window(index, center)
    assert set(ball.rows.numpy()) == set(KDTree(points).query_ball_point(center, 1.3))
    squared = np.square(points[ball.rows] - center).sum(axis=1)
    np.testing.assert_allclose(ball.weights, (1 - squared / 1.3**2) ** 2, atol=1e-5)

    rows, weights = (values.numpy() for values in Blocks(1.5, 0.2).window(index, center))
    columns = KDTree(points[:, :2])
    assert set(rows) == set(columns.query_ball_point(center[:2], 0.95, p=np.inf))
    assert set(rows[weights == 1]) == set(columns.query_ball_point(center[:2], 0.75, p=np.inf))


def test_a_search_reads_few_points_of_a_large_scene():
    index, grid = uneven_index(270_001), GridCrops(1.0, 1000)
    read = [len(index.near(center, grid.metric, grid.limit, 1000)[0]) for center in index.points[::9000]]
    assert np.median(read) < 0.06 * 270_001


@pytest.mark.parametrize("cropping", [GridCrops(0.1, 300), GridCrops(0.1, 300, radius=2.0), Blocks(3.0, 0.3, 300)])
def test_each_vote_covers_all_wanted_points_with_other_crops(cropping):
    index = uneven_index(4097)
    wanted = index.points[:, 0] > -1
    traced = tf.function(lambda vote: stacked(cover(index, cropping, Wanted.of(wanted), vote)), autograph=False)
    first, second = traced(tf.constant(0)), traced(tf.constant(1))
    for crops in (first, second):
        assert crops.rows.shape[1] == 300
        assert set(np.flatnonzero(wanted)) <= set(crops.rows[crops.weights >= COVERED_WEIGHT].numpy())
    assert {tuple(center) for center in first.centers.numpy()} != {tuple(center) for center in second.centers.numpy()}


def test_a_cover_shows_each_point_less_than_three_times():
    index = index_of(np.random.default_rng(0).random((20_000, 3)) * [10, 10, 0])
    count = tf.function(lambda: cover(index, GridCrops(0.01, 512), Wanted.of(tf.ones(20_000, bool)), 0).rows.size())()
    assert count * 512 < 3 * 20_000


@pytest.mark.parametrize(
    ("kind", "setting"),
    [(Blocks, {"size": 0}), (Blocks, {"context": -1}), (GridCrops, {"radius": np.nan}), (GridCrops, {"centers": "x"})],
)
def test_bad_settings_are_named(kind, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        kind(**setting)
