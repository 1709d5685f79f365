"""Coordinate systems of LAS files: what they mean on reading, and that writing keeps them."""

import laspy
import numpy as np
import pyproj
import pytest

from pointasnl_tf import clouds
from support import las_bytes
from support.las_bytes import geo_keys, random_points
from support.scans import write_las

US_FOOT = 1200 / 3937
CORNER = np.array([[0, 0, 0], [100, 0, 0], [0, 100, 0], [0, 0, 100]], float)
USER_DEFINED = {1024: 1, 2048: 4269, 3072: 32767}
# The keys, the EPSG system that they describe, and the metres in a step of z.
KEYS = {
    "code": ({1024: 1, 3072: 32617}, 32617, 1),
    "heights in feet": ({1024: 1, 3072: 2263, 3076: 9003, 4096: 5703, 4099: 9003}, 2263, US_FOOT),
    "only the heights' unit": ({1024: 1, 3072: 26917, 4099: 9002}, 26917, 0.3048),
    "another unit than the code's": ({1024: 1, 3072: 32118, 3076: 9003}, 2263, US_FOOT),
    "projection code": (USER_DEFINED | {3074: 16017, 3076: 9001}, 26917, 1),
    "transverse Mercator": (
        USER_DEFINED | {3075: 1, 3076: 9001, 3080: -81.0, 3081: 0.0, 3082: 5e5, 3083: 0.0, 3092: 0.9996},
        26917,
        1,
    ),
    "Lambert": (
        USER_DEFINED
        | {3075: 8, 3076: 9003, 3078: 41 + 2 / 60, 3079: 40 + 40 / 60}
        | {3084: -74.0, 3085: 40 + 10 / 60, 3086: 984250.0, 3087: 0.0},
        2263,
        US_FOOT,
    ),
}


def sides(path):
    """The metres from the first point of a `CORNER` to the others, and how far the last lies above it."""
    xyz = clouds.read(path).in_meters().xyz
    return [*np.linalg.norm(xyz[1:3] - xyz[0], axis=1), xyz[3, 2] - xyz[0, 2]]


def with_wkt(tmp_path, wkt):
    points = random_points(6, 4)
    points[:, :12] = (CORNER * 100).astype("<i4").view(np.uint8)
    records = [(b"LASF_Projection", 2112, wkt.encode() + b"\0", b"")]
    return las_bytes.write(tmp_path / "a.las", points, 6, 4, records, offsets=(1e6, 2e5, 0))


@pytest.mark.parametrize("name", KEYS)
def test_a_high_class_turns_the_keys_into_the_same_wkt(tmp_path, name):
    keys, code, vertical = KEYS[name]
    cloud = clouds.read(
        las_bytes.write(tmp_path / "a.las", random_points(1), 1, 2, geo_keys(keys), offsets=(5e5, 2e5, 0))
    )
    clouds.write(tmp_path / "b.las", cloud, np.full(50, 74))
    output = laspy.read(tmp_path / "b.las")
    assert (output.classification == 74).all() and output.header.global_encoding.wkt
    crs = pyproj.CRS(output.vlrs.get("WktCoordinateSystemVlr")[0].string)
    np.testing.assert_allclose(pyproj.Proj(crs.to_2d())(-76, 40), pyproj.Proj(code)(-76, 40), rtol=0, atol=0.01)
    assert crs.axis_info[-1].unit_conversion_factor == pytest.approx(vertical, rel=1e-9)
    assert cloud.unit.vertical == pytest.approx(vertical, rel=1e-9)


def test_keys_that_wkt_cannot_follow_keep_their_format(tmp_path, caplog):
    records = geo_keys(USER_DEFINED | {3075: 26, 3076: 9002})
    cloud = clouds.read(las_bytes.write(tmp_path / "a.las", random_points(1), 1, 2, records))
    clouds.write(tmp_path / "b.las", cloud, np.full(50, 74))
    output = laspy.read(tmp_path / "b.las")
    assert output.point_format.id == 1 and (output.prediction == 74).all() and "`prediction`" in caplog.text
    assert las_bytes.records_of(tmp_path / "b.las")[0] == records[0] and cloud.unit.horizontal == 0.3048


@pytest.mark.parametrize(("code", "latitude"), [(3857, 60), (3857, -20), (3395, 45), (4087, 50)])
def test_maps_of_the_world_are_brought_to_true_lengths(tmp_path, code, latitude):
    projection = pyproj.Proj(code)
    xyz = CORNER + np.array([*projection(10, latitude), 0]).round()
    longitudes, latitudes = projection(*xyz[:3, :2].T, inverse=True)
    true = pyproj.Geod(ellps="WGS84").inv(longitudes[[0, 0]], latitudes[[0, 0]], longitudes[1:], latitudes[1:])[2]
    np.testing.assert_allclose(
        sides(write_las(tmp_path / "a.las", xyz, 6, crs=f"EPSG:{code}")), [*true, 100], atol=0.01
    )


def test_geocentric_points_get_z_up(tmp_path):
    east, north, up = (CORNER + np.array([500_000, 5_000_000, 0])).T
    to_center = pyproj.Transformer.from_crs(pyproj.CRS(32632).to_3d(), 4978)
    path = write_las(tmp_path / "a.las", np.column_stack(to_center.transform(east, north, up)), 6, crs="EPSG:4978")
    np.testing.assert_allclose(sides(path), 100, atol=0.05)


def test_depths_point_down(tmp_path):
    np.testing.assert_allclose(sides(with_wkt(tmp_path, pyproj.CRS("EPSG:2263+5715").to_wkt()))[2], -100)


@pytest.mark.parametrize("is_nested", [True, False])
@pytest.mark.parametrize(
    ("horizontal", "vertical", "expected"), [(2263, 5703, [US_FOOT, 1]), (32118, 6360, [1, US_FOOT])]
)
def test_the_vertical_system_of_esri(tmp_path, is_nested, horizontal, vertical, expected):
    flat, heights = (pyproj.CRS(code).to_wkt("WKT1_ESRI") for code in (horizontal, vertical))
    wkt = f"{flat[:-1]},{heights}]" if is_nested else f"{flat},{heights}"
    np.testing.assert_allclose(sides(with_wkt(tmp_path, wkt))[1:], 100 * np.array(expected), rtol=1e-7)
