import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from pointasnl_tf import ops
from support.clouds_for_ops import make_clouds


def arguments(batch, points, centers, k, channels):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((batch, points, channels), np.float32)
    return values, rng.integers(points, size=(batch, centers, k)), rng.random((batch, centers, k), np.float32)


@given(sizes=st.tuples(st.integers(0, 3), st.integers(1, 9), st.integers(0, 5), st.integers(1, 20), st.integers(1, 40)))
def test_values_match_numpy(form, sizes):
    values, neighbors, weights = arguments(*sizes)
    grouped = values[np.arange(len(values))[:, None, None], neighbors]
    with form():
        np.testing.assert_array_equal(ops.group(values, neighbors), grouped)
        np.testing.assert_array_equal(ops.group_max(values, neighbors), grouped.max(axis=2))
        sums = ops.group_sum(values, neighbors, weights)
    np.testing.assert_allclose(sums, (grouped * weights[..., None]).sum(axis=2), atol=1e-5)


@pytest.mark.parametrize("name", ["group", "group_max", "group_sum", "interpolate"])
def test_gradients_match_finite_differences(form, name):
    values, neighbors, weights = arguments(2, 5, 3, 4, 3)
    points, queries = make_clouds("uniform", 2, 5), make_clouds("flat", 2, 4)
    function, inputs = {
        "group": (lambda v: ops.group(v, neighbors), [values]),
        "group_max": (lambda v: ops.group_max(v, neighbors), [values]),
        "group_sum": (lambda v, w: ops.group_sum(v, neighbors, w), [values, weights]),
        "interpolate": (lambda v: ops.interpolate(points, v, queries), [values]),
    }[name]
    with form():
        exact, numeric = tf.test.compute_gradient(function, inputs)
    for one, other in zip(exact, numeric, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-3)


@pytest.mark.parametrize("count", [1, 2, 3, 101])
def test_interpolation_weighs_by_inverse_squared_distance(form, count):
    points = make_clouds("uniform", 1, count)
    queries = np.concatenate([make_clouds("flat", 1, 33), points[:, :1]], axis=1)
    features = np.random.default_rng(0).standard_normal((1, count, 5), np.float32)
    distances, nearest = KDTree(points[0]).query(queries[0], list(range(1, min(count, 3) + 1)))
    weights = 1 / np.maximum(distances**2, 1e-10)
    expected = (features[0, nearest] * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    with form():
        np.testing.assert_allclose(ops.interpolate(points, features, queries)[0], expected, atol=1e-5)


def test_no_gradient_passes_through_the_interpolation_weights(form):
    points = tf.constant(make_clouds("uniform", 1, 5))
    with form(), tf.GradientTape() as tape:
        tape.watch(points)
        output = ops.interpolate(points, tf.ones([1, 5, 2]), points + 0.1)
    assert tape.gradient(output, points) is None
