import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pointasnl_tf import ops
from support.clouds_for_ops import clouds, make_clouds, squared_distances


def search_literally(points, radius, per_bin, bins_of):
    distances = squared_distances(points, points)
    found = np.empty((*points.shape[:2], 16, per_bin), np.int32)
    for cloud, center in np.ndindex(points.shape[:2]):
        own = distances[cloud, center]
        order = np.argsort(own, kind="stable")
        order = order[(own[order] > 0) & (own[order] < np.float32(radius) ** 2)]
        bins = bins_of(points[cloud, order] - points[cloud, center])
        for direction in range(16):
            found[cloud, center, direction] = (order[bins == direction].tolist() + [center] * per_bin)[:per_bin]
    return found


@given(points=clouds, radius=st.sampled_from([0.25, 0.6, 1e3]), per_bin=st.integers(1, 3), up=st.integers(0, 2))
def test_matches_the_documented_bins(form, points, radius, per_bin, up):
    def bins_of(offsets):
        w, u, v = np.roll(offsets, -up, axis=1).T
        return 8 * (w < 0) + 4 * (v < 0) + 2 * (u < 0) + (abs(u) < abs(v))

    with form():
        found = ops.directional_neighbors(points, radius, per_bin, up)
    np.testing.assert_array_equal(found, search_literally(points, radius, per_bin, bins_of).reshape(found.shape))


@pytest.mark.parametrize("up", [1, 2])
def test_bins_are_sectors_of_45_degrees_in_two_halves(form, up):
    def bins_of(offsets):
        across = np.delete(offsets, up, axis=1)
        return (np.degrees(np.arctan2(*across.T)) // 45 % 8).astype(int) + 8 * (offsets[:, up] > 0)

    points = make_clouds("uniform", 1, 400)
    with form():
        found = ops.directional_neighbors(points, 0.7, 2, up)
    expected = search_literally(points, 0.7, 2, bins_of).reshape(found.shape)
    np.testing.assert_array_equal(np.sort(found), np.sort(expected))
