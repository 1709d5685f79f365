import numpy as np
import pytest
import tensorflow as tf

from pointasnl_tf.pipelines.columns import Columns, grid_places
from pointasnl_tf.pipelines.gain import relative_strength
from pointasnl_tf.pipelines.terrain import heights_above_ground

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.uniform(-130, 130, (2, 70_000))
IS_ROOF = (abs(X - 20) < 35) & (abs(Y + 10) < 25)
IS_TREE = (X < -40) & (RANDOM.random(len(X)) < 0.8)
HEIGHTS = np.where(IS_ROOF, 25, IS_TREE * RANDOM.uniform(5, 60, len(X)))


@pytest.mark.parametrize(
    "ground",
    [0 * X, 0.3 * X, 0.6 * X - 0.5 * Y, 8 * np.sin(X / 40) * np.cos(Y / 50)],
    ids=["flat", "30%", "78%", "hills"],
)
def test_heights_count_from_the_ground_under_roofs_and_trees(ground):
    errors = abs(heights_above_ground(tf.constant(np.column_stack([X, Y, ground + HEIGHTS]), tf.float32))[-1] - HEIGHTS)
    assert np.percentile(errors[~IS_ROOF], 95) < 0.5 and np.percentile(errors[IS_ROOF], 95) < 6


@pytest.mark.parametrize(
    "points", [np.zeros((0, 3)), np.ones((1, 3)), np.ones((9, 3)), [[0, 0, 0], [1e9, 0, -1e9], [70, 0, 1e9]]]
)
def test_any_cloud_has_finite_heights(points):
    heights = np.array(heights_above_ground(tf.constant(points, tf.float32)))
    assert heights.shape == (3, len(points)) and np.isfinite(heights).all()


def test_strength_is_the_same_at_any_gain_and_beside_saturated_values():
    columns = Columns.of(grid_places(tf.constant(np.column_stack([X, Y]), tf.float32), 48))
    values = RANDOM.lognormal(6, 0.5, len(X)).astype(np.float32)
    strength = relative_strength(values, columns).numpy()
    np.testing.assert_allclose(strength, values / (values + np.exp(6)), atol=0.005)
    np.testing.assert_allclose(relative_strength(values / 256, columns), strength, atol=1e-3)
    values[:10] = 65535
    np.testing.assert_allclose(relative_strength(values, columns)[10:], strength[10:], atol=2e-3)
    assert (relative_strength(0 * values, columns).numpy() == 0.5).all()


def test_the_wide_ground_passes_under_a_hall_of_500_cells_and_changes_no_other():
    x, y = 4 * X, 4 * Y
    is_hall = np.maximum(abs(x - 30), abs(y + 50)) < 250
    points = tf.constant(np.column_stack([x, y, 0.02 * x + 25 * is_hall]), tf.float32)
    *usual, wide = heights_above_ground(points, wide=True)
    np.testing.assert_array_equal(usual, heights_above_ground(points))
    assert np.median(usual[0][is_hall]) < 15 and np.percentile(abs(wide - 25 * is_hall), 95) < 5


@pytest.mark.parametrize("slope", [0, 0.3])
def test_thick_noise_under_the_ground_does_not_pull_it_down(slope):
    is_noise = np.arange(len(X)) % 300 == 0
    clean, noisy = (
        np.array(heights_above_ground(tf.constant(np.column_stack([X, Y, slope * X + each]), tf.float32), wide=True))
        for each in (HEIGHTS, np.where(is_noise, -np.geomspace(6, 100, len(X)), HEIGHTS))
    )
    assert np.percentile(abs(noisy - clean)[:, ~is_noise], 95, axis=1).max() < 1
