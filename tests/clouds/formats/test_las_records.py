"""Records, extra bytes and waveforms of LAS files, against files that are put together byte by byte."""

import laspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pointasnl_tf import clouds
from support import las_bytes
from support.las_bytes import extra_bytes, geo_keys, random_points, records_of

TYPE_SIZES = {1: 1, 3: 2, 6: 4, 7: 8, 9: 4, 10: 8, 23: 6, -5: 5, -12: 12}


def by_laszip(path):
    """The points' bytes, as the reference implementation of LAZ gives them."""
    points = laspy.read(path, laz_backend=laspy.LazBackend.Laszip).points.array
    return points.view(np.uint8).reshape(len(points), -1)


def test_fields_in_two_records_survive_without_false_ranges(tmp_path):
    records = [extra_bytes((b"Deviation", 3)), extra_bytes((b"confidence", 1))]
    points = random_points(6, extra_bytes=3)
    cloud = clouds.read(las_bytes.write(tmp_path / "a.las", points, 6, 4, records))
    clouds.write(tmp_path / "b.las", cloud, np.ones(50, int), np.full(50, 0.5))
    output = laspy.read(tmp_path / "b.las")
    assert (output["Deviation"] == points[:, 30:32].copy().view("<u2")[:, 0]).all()
    assert (output["confidence"] == points[:, 32]).all() and (output["confidence_2"] == 0.5).all()
    (record,) = output.vlrs.get("ExtraBytesVlr")
    assert all(each.min is None and each.max is None for each in record.extra_bytes_structs)


@pytest.mark.parametrize("point_format", [4, 5, 9, 10])
def test_waveforms_compress_exactly_for_laszip(tmp_path, point_format):
    points = random_points(point_format)
    clouds.write(tmp_path / "b.laz", clouds.read(las_bytes.write(tmp_path / "a.las", points, point_format, 4)))
    assert (by_laszip(tmp_path / "b.laz") == points).all()


@pytest.mark.parametrize("point_format", [9, 10])
def test_waveforms_of_two_channels_are_not_compressed(tmp_path, point_format):
    points = random_points(point_format)
    points[::2, 15] |= 0b10000
    cloud = clouds.read(las_bytes.write(tmp_path / "a.las", points, point_format, 4))
    with pytest.raises(ValueError, match=r"b\.laz: .*waveforms.*\.las"):
        clouds.write(tmp_path / "b.laz", cloud)
    clouds.write(tmp_path / "b.las", cloud)
    assert (tmp_path / "b.las").read_bytes().endswith(points.tobytes())


def test_an_unknown_version_and_the_first_laszip_are_named(tmp_path):
    data = bytearray(las_bytes.write(tmp_path / "a.las", random_points(1), 1).read_bytes())
    clouds.write(tmp_path / "old.laz", clouds.read(tmp_path / "a.las"))
    data[24:26] = 2, 4
    (tmp_path / "a.las").write_bytes(data)
    with pytest.raises(ValueError, match=r"a\.las: it states LAS version 2\.4"):
        clouds.read(tmp_path / "a.las")
    data = bytearray((tmp_path / "old.laz").read_bytes())
    data[data.index(b"laszip encoded") + 52] = 1
    (tmp_path / "old.laz").write_bytes(data)
    with pytest.raises(ValueError, match=r"old\.laz: it was compressed by LASzip 1"):
        clouds.read(tmp_path / "old.laz")


@pytest.mark.parametrize("count", [0, 30])
def test_points_beyond_the_headers_count_are_not_dropped(tmp_path, count):
    with pytest.raises(ValueError, match=f"declares {count} points.*left over"):
        clouds.read(las_bytes.write(tmp_path / "a.las", random_points(1), 1, count=count))


OWN_RECORDS = st.tuples(
    st.sampled_from([b"maker", b"sixteen letters!", b"LASF_Spec", b"LASF_Projection", b"\xe9"]),
    st.sampled_from([0, 3, 100, 2111, 2112, 34737]),
    st.binary(max_size=40),
    st.sampled_from([b"", b"a description that fills 32 byte", b"caf\xe9"]),
)


@settings(max_examples=150)
@given(
    point_format=st.integers(0, 10),
    minor=st.integers(0, 4),
    records=st.lists(OWN_RECORDS, max_size=3),
    extended=st.lists(OWN_RECORDS, max_size=2),
    padding=st.sampled_from([0, 4, 8]),
    types=st.lists(st.sampled_from(list(TYPE_SIZES)), max_size=3),
    names=st.permutations([b"height", b"confidence", b"intensity", b"", b"h\xf6he", b"height"]),
    undescribed=st.integers(0, 4),
    highest=st.sampled_from([9, 74, 300]),
    suffix=st.sampled_from([".las", ".laz"]),
)
def test_a_random_header_keeps_every_row_field_and_record(
    tmp_path_factory, point_format, minor, records, extended, padding, types, names, undescribed, highest, suffix
):
    folder = tmp_path_factory.getbasetemp()
    minor = max(minor, (0, 0, 2, 2, 3, 3, 4, 4, 4, 4, 4)[point_format])
    kept = [*geo_keys({1024: 1, 3072: 32617}, padding), *records]
    extended = extended if minor == 4 else []
    described = [extra_bytes(pair) for pair in zip(names, types, strict=False)]
    num_extra = sum(map(TYPE_SIZES.get, types)) + undescribed
    points = random_points(point_format, extra_bytes=num_extra)
    cloud = clouds.read(las_bytes.write(folder / "a.las", points, point_format, minor, kept + described, extended))
    predictions = np.arange(50) * highest // 49
    clouds.write(folder / f"b{suffix}", cloud, predictions, np.ones(50))

    output = clouds.read(folder / f"b{suffix}")
    assert (output.xyz == points[:, :12].copy().view("<i4") * 0.01).all() and output.unit == cloud.unit
    assert (output["prediction" if highest > 255 else "classification"] == predictions).all()
    for name in set(cloud.fields) - {"scan_angle_rank"}:  # That one changes its unit with the format.
        moved = "original_classification" if name == "classification" and highest <= 255 else name
        np.testing.assert_array_equal(output[moved], cloud[name], name)
    written = records_of(folder / f"b{suffix}")
    assert written[: len(kept)] == kept and written[len(written) - len(extended) :] == extended
