import tarfile

import numpy as np
import pytest

import pointasnl_tf as pa
from support.toy_parts import write_shapenet_part


def load(folder, split="train", **settings):
    return pa.data_prep.load("shapenet_part", folder, split, folder.parent / "prepared", **settings)


@pytest.mark.parametrize("normals", [False, True])
def test_both_layouts_give_the_same_part_ids(tmp_path, normals):
    written = write_shapenet_part(tmp_path / "data" / "shapenetcore_v0", normals)
    data = load(tmp_path / "data", "validation")
    assert data.names == ["02691156/val", "04379243/val"]
    assert [category for _, category in data] == ["airplane", "table"]
    for name, (cloud, _) in zip(data.names, data, strict=True):
        np.testing.assert_allclose(cloud.xyz, written[name][:, :3], atol=1e-6)
        np.testing.assert_array_equal(cloud.labels, written[name][:, 6])
        assert ("nx" in cloud) == normals


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("04379243/points_label/test.seg", None, "test.seg is missing.*shapenet.org"),
        ("04379243/points_label/test.seg", "1\n2\n", "test.seg has 2 labels for the 60 points"),
        ("04379243/points_label/test.seg", "4\n" * 60, "test.seg has the label 4, but the parts of a table are 1 to 3"),
        ("04379243/points/test.pts", "1 2\n", "test.pts must hold rows of x, y, z"),
        ("train_test_split/shuffled_val_file_list.json", None, "val_file_list.json is missing.*`split=all`"),
        ("train_test_split/shuffled_val_file_list.json", '["shape_data/', "val_file_list.json is no list"),
    ],
)
def test_a_damaged_download_is_named(tmp_path, name, content, message):
    write_shapenet_part(tmp_path / "data")
    path = tmp_path / "data" / name
    path.write_text(content) if content else path.unlink()
    with pytest.raises((OSError, ValueError), match=message):
        load(tmp_path / "data")


def test_the_real_layouts_agree_on_the_parts_of_each_category(real_data, tmp_path):
    name = "shapenetcore_partanno_segmentation_benchmark_v0"
    with tarfile.open(real_data / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    data, parts = load(tmp_path / name), {}
    for cloud, category in data:
        parts.setdefault(category, set()).update(cloud.labels.tolist())
    assert (len(data), sum(map(len, parts.values())), set().union(*parts.values())) == (480, 50, set(range(50)))
    with_normals = pa.data_prep.load(
        "shapenet_part", real_data / f"{name}_normal", "unsplit", tmp_path, use_lists=False
    )
    assert len(with_normals) == 4
    assert all(set(cloud.labels) <= parts[category] for cloud, category in with_normals)
