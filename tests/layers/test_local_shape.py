import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import pointasnl_tf as pa


def measure(points, sizes=(10, 32)):
    points = np.float32([points])
    return pa.layers.LocalShape(sizes)(points, pa.ops.knn(points, points, max(sizes))[1])[0].numpy()


def by_eigenvectors(points, size):
    offsets = points[KDTree(points).query(points, size)[1]] - points[:, None]
    mean, covariance = offsets.mean(axis=1), np.stack([np.cov(each.T, bias=True) for each in offsets])
    radius = np.sqrt(np.trace(covariance, axis1=1, axis2=2))
    values, vectors = np.linalg.eigh(covariance / radius[:, None, None] ** 2 + 1e-4 * np.eye(3))
    volume, upward = values.prod(axis=1), vectors[:, 2] ** 2
    inverse_sum = (1 / values).sum(axis=1)
    return [
        np.log(radius / 0.06),
        -np.log(inverse_sum) / 2 + 2,
        6 * np.sqrt(volume * inverse_sum) - 2.5,
        2 * (upward / values).sum(axis=1) / inverse_sum - 1,
        3 * np.sqrt((upward * values).sum(axis=1)) - 1,
        3 * mean[:, 2] / radius,
        3 * np.hypot(*mean.T[:2]) / radius - 1,
    ]


@pytest.mark.parametrize("form", ["compiled", "portable"])
@given(seed=st.integers(0, 99), flatness=st.sampled_from([1, 0.1, 0.01]), turn=st.floats(0, 6))
def test_the_measures_are_those_of_the_eigenvectors_however_the_cloud_is_turned_about_z(form, seed, flatness, turn):
    points = Rotation.random(rng=seed).apply(np.random.default_rng(seed).random((60, 3)) * (1, 1, flatness))
    expected = np.column_stack([*by_eigenvectors(points, 10), *by_eigenvectors(points, 32)])
    with pa.ops.use(form):
        np.testing.assert_allclose(measure(Rotation.from_euler("z", turn).apply(points)), expected, atol=5e-3)


@pytest.mark.parametrize("extent", [(0, 0, 0), (1, 0, 0), (0, 0, 1), (1, 1, 0), (1e6, 1e6, 1e-6)])
@pytest.mark.parametrize("count", [1, 3, 50])
def test_degenerate_clouds_give_bounded_measures(extent, count):
    assert np.abs(measure(np.random.default_rng(0).random((count, 3)) * extent)).max() < 20


def test_too_few_neighbours_are_refused():
    with pytest.raises(ValueError, match="at least 32"):
        pa.layers.LocalShape()(np.zeros((1, 5, 3), "float32"), np.zeros((1, 5, 4), "int32"))


@pytest.mark.parametrize(("form", "index"), [("compiled", -1), ("portable", 5)])
def test_a_neighbour_in_another_cloud_of_the_batch_is_refused(form, index):
    neighbors = np.zeros((3, 5, 4), "int32")
    neighbors[1, 0, 0] = index
    with pa.ops.use(form), pytest.raises(tf.errors.InvalidArgumentError, match="neighbors must lie in"):
        pa.layers.LocalShape([4])(np.zeros((3, 5, 3), "float32"), neighbors)
