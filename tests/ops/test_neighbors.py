import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from pointasnl_tf import ops
from support.clouds_for_ops import KINDS, clouds, make_clouds, squared_distances

sizes = st.sampled_from([0, 1, 3, 5, 16, 17, 32, 50, 64, 65, 130])


def knn_literally(points, queries, k):
    distances = np.pad(squared_distances(points, queries), [(0, 0), (0, 0), (0, k)], constant_values=np.inf)
    order = np.argsort(distances, axis=2, kind="stable")[:, :, :k]
    return np.take_along_axis(distances, order, 2), np.where(order < points.shape[1], order, 0)


@given(points=clouds, queries=st.none() | clouds, k=sizes)
def test_knn_is_exact_with_ties_to_the_lowest_index(form, points, queries, k):
    queries = points if queries is None else queries
    with form():
        found = ops.knn(points, queries, k)
    for value, expected in zip(found, knn_literally(points, queries, k), strict=True):
        np.testing.assert_array_equal(value, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_knn_prunes_large_clouds_without_error(form, kind):
    points = make_clouds(kind, 2, 1801)
    with form():
        neighbors = ops.knn(points, points[:, :1203], 9)[1]
    np.testing.assert_array_equal(neighbors, knn_literally(points, points[:, :1203], 9)[1])


def test_knn_agrees_with_scipy(form):
    points, queries = make_clouds("far", 1, 30_011, seed=1), make_clouds("far", 1, 1009, seed=2)
    with form():
        distances, neighbors = ops.knn(points, queries, 7)
    expected_distances, expected = KDTree(points[0]).query(queries[0], 7)
    np.testing.assert_allclose(np.sqrt(distances[0]), expected_distances, rtol=1e-5)
    np.testing.assert_array_equal(neighbors[0], expected)


def test_knn_with_sizes_unknown_when_traced(form):
    cloud = tf.TensorSpec([None, None, 3])
    with form():
        search = tf.function(ops.knn, autograph=False).get_concrete_function(cloud, cloud, tf.TensorSpec([], tf.int32))
    for batch, num_points, num_queries, k in [(2, 700, 300, 4), (1, 2, 5, 3), (0, 4, 4, 2), (2, 4, 0, 2), (1, 4, 3, 0)]:
        points, queries = make_clouds("uniform", batch, num_points), make_clouds("flat", batch, num_queries)
        np.testing.assert_array_equal(search(points, queries, k)[1], knn_literally(points, queries, k)[1])


def test_knn_distances_have_the_gradient_of_finite_differences(form):
    points, queries = make_clouds("uniform", 2, 7, seed=3), make_clouds("uniform", 2, 4, seed=4)
    with form():
        exact, numeric = tf.test.compute_gradient(lambda p, q: ops.knn(p, q, 7)[0][..., ::6], [points, queries])
    for one, other in zip(exact, numeric, strict=True):
        np.testing.assert_allclose(one, other, atol=2e-3)


@given(points=clouds, queries=clouds, radius=st.sampled_from([0, 0.25, 0.5, 1e3]), k=sizes)
def test_ball_query_lists_the_first_points_strictly_inside(form, points, queries, radius, k):
    with form():
        found = ops.ball_query(points, queries, radius, k).numpy()
    inside = squared_distances(points, queries) < np.float32(radius) ** 2
    for index in np.ndindex(inside.shape[:2]):
        hits = np.flatnonzero(inside[index]).tolist() or [0]
        assert found[index].tolist() == (hits + hits[:1] * k)[:k]


def test_empty_batch(form):
    points = np.zeros((0, 9, 3), "float32")
    with form():
        assert ops.knn(points, points, 4)[1].shape == ops.ball_query(points, points, 1.0, 4).shape == (0, 9, 4)
        assert ops.directional_neighbors(points, 1.0).shape == (0, 9, 16)
