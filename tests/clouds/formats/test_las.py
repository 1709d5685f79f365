import laspy
import lazrs
import numpy as np
import pyproj
import pytest
from laspy.vlrs.vlrlist import VLRList

from pointasnl_tf import clouds
from support.scans import random_cloud, write_las

XYZ = random_cloud().xyz
ROWS = np.arange(len(XYZ))


def predicted(path, predictions, **options):
    output = path.with_name(f"out{path.suffix}")
    clouds.write(output, clouds.read(path), predictions, np.full(len(predictions), 0.5), **options)
    return laspy.read(output)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("point_format", [1, 8])
def test_only_the_classes_change(tmp_path, suffix, point_format):
    dimensions = {"classification": ROWS % 3, "key_point": ROWS % 2, "gps_time": ROWS / 7, "height": ROWS / 3}
    path = write_las(tmp_path / f"a{suffix}", XYZ, point_format, "1.4", "EPSG:2154", **dimensions)
    before = laspy.read(path)
    before.vlrs.append(laspy.VLR("maker", 7, "note", b"abc"))
    before.evlrs = VLRList([laspy.VLR("maker", 8, "long", b"d" * 70_000)])
    before.write(path)

    after = predicted(path, ROWS % 5)
    assert after.point_format.id == point_format
    assert (after.header.scales == before.header.scales).all() and (after.header.offsets == before.header.offsets).all()
    assert after.header.parse_crs().to_epsg() == 2154
    assert after.vlrs.get_by_id("maker")[0].record_data == b"abc"
    assert after.evlrs[0].record_data == b"d" * 70_000
    for name in set(before.point_format.dimension_names) - {"classification"}:
        np.testing.assert_array_equal(after[name], before[name], name)
    assert (after.classification == ROWS % 5).all()
    assert (after.original_classification == ROWS % 3).all()
    assert (after.confidence == 0.5).all()


def test_a_second_prediction_keeps_the_surveyors_classes(tmp_path):
    predicted(write_las(tmp_path / "a.laz", XYZ, classification=ROWS % 3), ROWS % 5)
    after = predicted((tmp_path / "out.laz").rename(tmp_path / "b.laz"), ROWS % 7)
    assert (after.original_classification == ROWS % 3).all()
    assert (after.original_classification_2 == ROWS % 5).all()


@pytest.mark.parametrize(("old", "new"), [(0, 6), (3, 7)])
def test_a_high_class_upgrades_the_format(tmp_path, caplog, old, new):
    dimensions = {"scan_angle_rank": ROWS % 60 - 30, "synthetic": ROWS % 2, "return_number": ROWS % 5}
    after = predicted(write_las(tmp_path / "a.laz", XYZ, old, crs="EPSG:2154", **dimensions), ROWS)
    assert f"format {old} cannot hold class 199" in caplog.text
    assert (after.point_format.id, str(after.header.version)) == (new, "1.4")
    assert after.header.global_encoding.wkt and after.header.parse_crs().to_epsg() == 2154
    assert (after.classification == ROWS).all() and (after.synthetic == ROWS % 2).all()
    assert (after.return_number == ROWS % 5).all()
    np.testing.assert_allclose(after.scan_angle * 0.006, ROWS % 60 - 30, atol=0.003)
    np.testing.assert_allclose(after.xyz, XYZ, rtol=0, atol=1e-8)


def test_colouring_upgrades_a_format_without_colour(tmp_path):
    after = predicted(write_las(tmp_path / "a.las", XYZ, 1), ROWS % 3, color_by_class=True)
    assert after.point_format.id == 3
    assert (after.red // 257 == clouds.class_colors(ROWS % 3)[:, 0]).all()


def test_classes_beyond_a_byte_go_into_an_extra_dimension(tmp_path, caplog):
    after = predicted(write_las(tmp_path / "a.las", XYZ, classification=ROWS % 3), ROWS + 1000)
    assert (after.prediction == ROWS + 1000).all() and (after.classification == ROWS % 3).all()
    assert "0 to 255" in caplog.text


def test_copc_comes_out_as_plain_laz(real_data, tmp_path):
    cloud = clouds.read(real_data / "formats/las/simple.copc.laz")
    clouds.write(tmp_path / "a.laz", cloud, cloud.labels)
    header = laspy.read(tmp_path / "a.laz").header
    assert not [record for record in [*header.vlrs, *header.evlrs] if record.user_id == "copc"]
    assert header.parse_crs() == laspy.read(cloud.path).header.parse_crs()


def test_a_part_of_a_file_keeps_its_header(tmp_path):
    cloud = clouds.read(write_las(tmp_path / "a.las", XYZ, crs="EPSG:2154", gps_time=ROWS / 7))
    clouds.write(tmp_path / "b.las", cloud.select(ROWS[::-2]))
    before, after = laspy.read(tmp_path / "a.las"), laspy.read(tmp_path / "b.las")
    assert (after.points.array == before.points.array[::-2]).all()
    assert after.header.parse_crs().to_epsg() == 2154


def test_nan_rows_become_withheld_and_fractional_intensity_survives(tmp_path):
    cloud = clouds.PointCloud(np.where(ROWS[:, None] == 3, np.nan, XYZ), {"intensity": ROWS / 200})
    clouds.write(tmp_path / "a.laz", cloud, np.where(ROWS == 3, -1, 2))
    result = clouds.read(tmp_path / "a.laz")
    assert (result["withheld"] == (ROWS == 3)).all() and (result.labels == np.where(ROWS == 3, 0, 2)).all()
    assert (result["intensity"] == ROWS / 200).all()


def test_labels_in_an_extra_dimension_are_found_or_chosen(tmp_path):
    path = write_las(tmp_path / "a.las", XYZ, classification=ROWS % 2, Label=ROWS % 3, species=ROWS % 5)
    assert (clouds.read(path).labels == ROWS % 3).all()
    assert (clouds.read(path, label_field="species").labels == ROWS % 5).all()


@pytest.mark.parametrize(
    ("point_format", "crs", "factors"),
    [(3, "EPSG:2992", [0.3048] * 3), (6, "EPSG:2263+5703", [1200 / 3937] * 2 + [1]), (3, "EPSG:2154", [1] * 3)],
)
def test_stated_units_are_converted(tmp_path, point_format, crs, factors):
    cloud = clouds.read(write_las(tmp_path / "a.las", XYZ, point_format, crs=crs))
    np.testing.assert_allclose(cloud.in_meters().xyz, XYZ * factors, rtol=1e-12)


def test_degrees_become_metres(real_data):
    cloud = clouds.read(real_data / "formats/las/epsg_4326.las")
    meters = cloud.in_meters().xyz
    geodesics = pyproj.Geod(ellps="WGS84").inv(*cloud.xyz[:100, :2].T, *cloud.xyz[-100:, :2].T)[2]
    np.testing.assert_allclose(np.linalg.norm(meters[:100, :2] - meters[-100:, :2], axis=1), geodesics, atol=0.001)


def test_a_panic_in_lazrs_is_an_ordinary_error(tmp_path, monkeypatch):
    def panic(*arguments, **options):
        raise type("PanicException", (BaseException,), {})("index out of bounds")

    path = write_las(tmp_path / "a.laz", XYZ)
    monkeypatch.setattr(lazrs, "LasZipDecompressor", panic)
    with pytest.raises(ValueError, match=r"a\.laz.*damaged"):
        clouds.read(path)


def test_positions_are_decoded_only_when_asked_for_and_a_change_to_them_is_written(tmp_path):
    xyz = np.random.default_rng(0).uniform(0, 100, (500, 3)).round(2)
    clouds.write(tmp_path / "a.laz", clouds.PointCloud(xyz))
    cloud = clouds.read(tmp_path / "a.laz")
    for rows in (slice(3, None, 7), np.array([9, 2, 2]), xyz[:, 0] > 50, np.zeros(0, int)):
        np.testing.assert_allclose(cloud.select(rows).xyz, xyz[rows], atol=1e-6)
    clouds.write(tmp_path / "b.laz", cloud, np.ones(500, int))
    assert cloud.positions.is_untouched
    cloud.with_fields(note=np.zeros(500)).xyz[:, 2] += 1
    clouds.write(tmp_path / "c.laz", cloud)
    np.testing.assert_allclose(laspy.read(tmp_path / "b.laz").xyz, xyz, atol=1e-6)
    np.testing.assert_allclose(laspy.read(tmp_path / "c.laz").z, xyz[:, 2] + 1, atol=1e-6)
