import numpy as np
import pytest

from pointasnl_tf import clouds

# Triangles of area 0.5 at z = 0 and 1.5 at z = 1, and one of none.
CORNERS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [3, 0, 1], [0, 1, 1]], float)
FACES = np.array([[0, 1, 2], [3, 5, 4], [0, 0, 1]])


@pytest.mark.parametrize("width", [1, 185_000])
def test_points_are_uniform_by_area(width):
    mesh = clouds.PointCloud(CORNERS * width, {"red": CORNERS[:, 0], "label": [1.0, 2, 2, 7, 7, 7]}, FACES)
    cloud = clouds.sample_surface(mesh, 20_000)
    upper = cloud.xyz[:, 2] > width / 2
    assert clouds.surface_area(mesh) == pytest.approx(2 * width**2)
    assert upper.mean() == pytest.approx(0.75, abs=0.01)
    np.testing.assert_allclose(cloud.xyz[upper].mean(axis=0) / width, [1, 1 / 3, 1], atol=0.02)
    np.testing.assert_allclose(cloud["nz"], np.where(upper, -1, 1))
    np.testing.assert_allclose(cloud["red"], cloud.xyz[:, 0] / width)
    assert set(cloud.labels[upper]) == {7}
    assert set(cloud.labels[~upper]) == {1, 2}


def test_the_seed_decides():
    mesh = clouds.PointCloud(CORNERS, faces=FACES)
    first, again, other = (clouds.sample_surface(mesh, 10, seed).xyz for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_a_mesh_without_area_is_refused():
    with pytest.raises(ValueError, match="no face with an area"):
        clouds.sample_surface(clouds.PointCloud(CORNERS, faces=FACES[2:]), 10)
