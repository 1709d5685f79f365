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
