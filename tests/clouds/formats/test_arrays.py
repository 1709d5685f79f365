import h5py
import numpy as np
import pytest

from pointasnl_tf import clouds
from support.scans import random_cloud

CLOUD = random_cloud()
COLORS = CLOUD.features(clouds.COLOR)


def save(path, **arrays):
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.create_group("scan").update(arrays)
    return path


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
@pytest.mark.parametrize(
    "arrays",
    [
        {"points": CLOUD.xyz, "colors": COLORS, "labels": CLOUD.labels[:, None], "pose": np.eye(4)},
        {"anything": np.column_stack([CLOUD.xyz, COLORS, CLOUD.labels])},
        dict(zip("xyz", CLOUD.xyz.T, strict=True)) | {"rgb": COLORS, "segment": CLOUD.labels},
    ],
)
def test_named_arrays(tmp_path, suffix, arrays):
    cloud = clouds.read(save(tmp_path / f"a{suffix}", **arrays))
    assert (cloud.xyz == CLOUD.xyz).all() and (cloud.labels == CLOUD.labels).all()
    assert (cloud.features(clouds.COLOR) == COLORS).all()


def test_a_stack_of_shapes(tmp_path):
    path = save(tmp_path / "a.h5", data=CLOUD.xyz.reshape(2, 100, 3), label=np.array([[4], [5]]))
    assert [set(cloud.labels) for cloud in clouds.read_all(path)] == [{4}, {5}]
    with pytest.raises(ValueError, match="stack of 2 clouds"):
        clouds.read(path)


def test_a_plain_array_stays_plain(tmp_path):
    array = np.column_stack([CLOUD.xyz, COLORS]).astype(np.float32)
    clouds.write(tmp_path / "a.npy", clouds.as_cloud(array), CLOUD.labels)
    written = np.load(tmp_path / "a.npy")
    assert written.dtype == np.float32
    np.testing.assert_array_equal(written, np.column_stack([array, CLOUD.labels]))


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
def test_pickles_are_never_opened(tmp_path, suffix):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    (np.save if suffix == ".npy" else np.savez)(tmp_path / f"a{suffix}", np.array([Trap()]))
    with pytest.raises(ValueError, match=f"a{suffix}.*[Oo]bject"):
        clouds.read(tmp_path / f"a{suffix}")
    assert not (tmp_path / "opened").exists()


def test_kitti_finds_its_labels_and_refuses_other_widths(tmp_path):
    for folder in ("velodyne", "labels"):
        (tmp_path / folder).mkdir()
    scan = tmp_path / "velodyne/000001.bin"
    np.array([[1, -2, 3, 0.5], [4, 5, 6, 0]], "<f4").tofile(scan)
    np.array([10 + (7 << 16), 252], "<u4").tofile(tmp_path / "labels/000001.label")
    cloud = clouds.read(scan)
    assert (cloud.labels.tolist(), cloud["intensity"].tolist()) == ([10, 252], [0.5, 0])
    np.tile(np.array([-1, -2, -3, 9, 0], "<f4"), 4).tofile(scan)
    with pytest.raises(ValueError, match="`columns`"):
        clouds.read(scan)
