"""Columns without names are read only where one layout fits."""

import numpy as np
import pytest

from pointasnl_tf import clouds

RANDOM = np.random.default_rng(0)
XYZ = RANDOM.uniform(0, (40, 40, 8), (2400, 3)).astype(np.float32)
CLASSES = RANDOM.integers(1, 6, 2400)
FRACTIONS = RANDOM.random((2400, 3), np.float32)


def write_bin(path, *columns):
    np.column_stack(columns).astype("<f4").tofile(path)
    return path


@pytest.mark.parametrize(
    "columns",
    [(XYZ,), (FRACTIONS,), (XYZ, FRACTIONS), (XYZ, FRACTIONS[:, 0], CLASSES), (XYZ, FRACTIONS, FRACTIONS[:, :2])],
)
def test_other_floats_are_not_taken_for_kitti(tmp_path, columns):
    with pytest.raises(ValueError, match="`columns"):
        clouds.read(write_bin(tmp_path / "a.bin", *columns))


def test_kitti_nuscenes_and_named_floats(tmp_path):
    for intensity in (FRACTIONS[:, 0], np.zeros(2400), 255 * FRACTIONS[:, 0]):
        assert (clouds.read(write_bin(tmp_path / "a.bin", XYZ, intensity)).xyz == XYZ).all()
    assert (clouds.read(write_bin(tmp_path / "a.pcd.bin", XYZ, FRACTIONS[:, 0], CLASSES))["ring"] == CLASSES).all()
    for labels in ([], [CLASSES]):
        cloud = clouds.read(
            write_bin(tmp_path / "a.bin", XYZ, FRACTIONS, *labels), columns=["x", "y", "z", "rgb", "label"]
        )
        assert (cloud["blue"] == FRACTIONS[:, 2]).all() and ("label" in cloud) == bool(labels)


@pytest.mark.parametrize(
    "columns",
    [
        (XYZ, CLASSES, CLASSES[::-1]),
        (XYZ, CLASSES, (255 * FRACTIONS).round()),
        (RANDOM.permutation(2400), XYZ),
        (np.arange(2400) // 3, XYZ),
        (RANDOM.permutation(2400), (XYZ * 1000).round()),
        (XYZ, RANDOM.integers(0, 4000, 2400), np.ones(2400), CLASSES),
    ],
)
def test_a_class_or_a_point_number_is_not_taken_for_a_measurement(tmp_path, columns):
    np.save(tmp_path / "a.npy", np.column_stack(columns))
    with pytest.raises(ValueError, match="`columns"):
        clouds.read(tmp_path / "a.npy")


def test_colour_with_a_constant_channel(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.column_stack([XYZ, np.zeros(2400), np.arange(2400) % 256, np.full(2400, 255)]))
    assert tuple(clouds.read(tmp_path / "a.txt").fields) == clouds.COLOR


def test_a_plain_array_that_we_wrote_is_read_with_its_names(tmp_path):
    clouds.write(tmp_path / "a.npy", clouds.as_cloud(XYZ), CLASSES, np.ones(2400))
    cloud = clouds.read(tmp_path / "a.npy", columns=["x", "y", "z", "label"])
    assert list(cloud.fields) == ["prediction", "confidence"] and np.load(tmp_path / "a.npy").shape == (2400, 5)
