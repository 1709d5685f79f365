import itertools
import resource
import signal

import numpy as np
import pytest

from pointasnl_tf import clouds
from support.scans import random_cloud

FORMATS = [".laz", ".ply", ".pcd", ".csv", ".xyz", ".npy"]


@pytest.mark.parametrize(("first", "second"), list(itertools.product(FORMATS, FORMATS)))
def test_every_format_converts_to_every_other(tmp_path, first, second):
    cloud = random_cloud()
    predictions, confidence = cloud.labels + 40, np.linspace(0, 1, len(cloud))
    clouds.write(tmp_path / f"a{first}", cloud)
    clouds.write(tmp_path / f"b{second}", clouds.read(tmp_path / f"a{first}"), predictions, confidence)
    result = clouds.read(tmp_path / f"b{second}")
    np.testing.assert_allclose(result.xyz, cloud.xyz, rtol=0, atol=1e-9 if ".laz" in (first, second) else 0)
    np.testing.assert_allclose(result.features(clouds.COLOR), cloud.features(clouds.COLOR), atol=1e-6)
    np.testing.assert_allclose(result["confidence"], confidence, atol=1e-6)
    assert (result.labels == cloud.labels).all()
    assert (result["intensity"] == cloud["intensity"]).all()
    assert (result["classification" if second == ".laz" else "prediction"] == predictions).all()


def test_every_sample_file_keeps_its_fields_beside_the_prediction(real_data, tmp_path):
    for path in sorted(real_data.glob("formats/*/*")):
        if path.suffix in (".ptx", ".pts"):
            continue
        cloud = clouds.read(path)
        clouds.write(tmp_path / path.name, cloud, np.arange(len(cloud)) % 7, np.ones(len(cloud)))
        result = clouds.read(tmp_path / path.name)
        np.testing.assert_array_equal(result.xyz, cloud.xyz, path.name)
        np.testing.assert_array_equal(result.faces, cloud.faces, path.name)
        assert result.unit == cloud.unit
        for name, values in cloud.fields.items():
            kept = f"original_{name}" if f"original_{name}" in result else name
            np.testing.assert_array_equal(result[kept], values, f"{path.name} {name}")


@pytest.mark.parametrize("suffix", FORMATS)
def test_colouring_by_class_keeps_the_earlier_colours(tmp_path, suffix):
    cloud = random_cloud()
    clouds.write(tmp_path / f"a{suffix}", cloud, cloud.labels + 1, color_by_class=True)
    result = clouds.read(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(result.features(clouds.COLOR), clouds.class_colors(cloud.labels + 1) / 255, atol=1e-6)
    assert (result["original_green"] == cloud["green"]).all()


def test_a_field_called_confidence_is_not_replaced(tmp_path):
    cloud = random_cloud().with_fields(confidence=np.full(200, 0.25))
    clouds.write(tmp_path / "a.ply", cloud, cloud.labels, np.ones(200))
    result = clouds.read(tmp_path / "a.ply")
    assert (set(result["confidence"]), set(result["confidence_2"])) == ({0.25}, {1})


def test_the_input_is_never_overwritten(tmp_path):
    clouds.write(tmp_path / "a.ply", random_cloud())
    (tmp_path / "link.ply").symlink_to(tmp_path / "a.ply")
    with pytest.raises(ValueError, match="never overwritten"):
        clouds.write(tmp_path / "a.ply", clouds.read(tmp_path / "link.ply"))


@pytest.mark.parametrize(("name", "message"), [("a.obj", r"\.laz, \.ply"), ("a.ply", "'note' holds text")])
def test_a_refusal_leaves_no_file(tmp_path, name, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        clouds.write(tmp_path / name, random_cloud().with_fields(note=np.full(200, "tree")))
    assert not list(tmp_path.iterdir())


def test_a_detour_does_not_lead_onto_the_input(tmp_path):
    clouds.write(tmp_path / "a.ply", random_cloud())
    with pytest.raises(ValueError, match="never overwritten"):
        clouds.write(tmp_path / "new/../a.ply", clouds.read(tmp_path / "a.ply"))


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_failed_write_names_the_file_and_the_cause(tmp_path, suffix):
    limits, previous = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"(too large|Cut short).*/a{suffix}"):
            clouds.write(tmp_path / f"a{suffix}", random_cloud(5000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, previous)
    assert not list(tmp_path.iterdir())
