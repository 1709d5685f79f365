import socket

import numpy as np
import pytest

import pointasnl_tf as pa
from support.toy_shapes import write_modelnet_hdf5

TEN, FORTY = (pa.data_prep.BUILDERS[name].classes.names for name in ("modelnet10", "modelnet40"))


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.delattr(socket, "socket")
    return lambda name, source=tmp_path / "data", **kwargs: pa.data_prep.load(
        name, source, prepared_dir=tmp_path / "prepared", **kwargs
    )


def rows_of(cloud):
    return np.hstack([cloud.xyz, cloud.features(pa.clouds.NORMAL)])


def write_text_layout(folder):
    rows = np.random.default_rng(0).normal(size=(3, 20, 6)).round(6)
    for name, shape in zip(["night_stand_0001", "bed_0001", "bed_0002"], rows, strict=True):
        (folder / name[:-5]).mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / name[:-5] / f"{name}.txt", shape, "%.6f", ",")
    (folder / "modelnet10_train.txt").write_text("night_stand_0001\r\nbed_0001\r\n")
    (folder / "modelnet10_test.txt").write_text("bed_0002\n")
    return rows


def test_the_hdf5_layout(tmp_path, load):
    rows, labels = write_modelnet_hdf5(tmp_path / "data", FORTY)["test"]
    data = load("modelnet40", split="test", num_points=16)
    np.testing.assert_array_equal([rows_of(cloud) for cloud, _ in data], rows[:, :16])
    assert [label for _, label in data] == labels.tolist()
    assert [label for _, label in data[3:5] + data.select([-1])] == [3, 4, 39]


def test_modelnet10_is_taken_out_of_modelnet40(tmp_path, load):
    rows, _ = write_modelnet_hdf5(tmp_path / "data", FORTY, normals=False, per_class=1)["train"]
    data = load("modelnet10")
    assert [label for _, label in data] == list(range(10))
    np.testing.assert_array_equal(data[2][0].xyz, rows[FORTY.index("chair"), :, :3])
    assert "nx" not in data[0][0]


def test_the_text_layout_inside_its_archives_folder(tmp_path, load):
    rows = write_text_layout(tmp_path / "data" / "modelnet40_normal_resampled")
    data = load("modelnet10")
    assert data.names == ["night_stand_0001", "bed_0001"]
    assert [TEN[label] for _, label in data] == ["night_stand", "bed"]
    np.testing.assert_allclose([rows_of(cloud) for cloud, _ in data], rows[:2], atol=1e-6)


def test_meshes_are_sampled_and_stood_along_y(tmp_path, load):
    for name in TEN:
        (tmp_path / "data" / name / "train").mkdir(parents=True)
    floor = "OFF4 2 0\n0 0 5\n1 0 5\n0 1 5\n0 0 5\n3 0 1 2\n3 0 3 1\n"  # The second face has no area.
    (tmp_path / "data" / "desk" / "train" / "desk_0001.off").write_text(floor)
    ((cloud, label),) = load("modelnet10", num_points=99)
    assert (len(cloud), TEN[label]) == (99, "desk")
    np.testing.assert_allclose(rows_of(cloud)[:, [1, 3, 4, 5]], np.tile([5, 0, 1, 0], (99, 1)), atol=1e-6)
    assert (cloud.xyz[:, 2] <= 0).all()


def test_data_is_prepared_again_only_when_its_source_or_settings_change(tmp_path, load, capsys):
    write_text_layout(tmp_path / "data")
    load("modelnet10"), load("modelnet10", split="test")
    assert capsys.readouterr().out.count("Preparing") == 1
    assert len(load("modelnet10", num_points=5)[0][0]) == 5
    (tmp_path / "data" / "bed" / "bed_0001.txt").write_text("1,2,3,0,0,1\n")
    assert load("modelnet10")[1][0].xyz.tolist() == [[1, 2, 3]]


def test_a_bad_file_is_named_and_leaves_no_half_made_set(tmp_path, load):
    write_text_layout(tmp_path / "data")
    (tmp_path / "data" / "bed" / "bed_0002.txt").write_text("1,2,3\n")
    with pytest.raises(ValueError, match=r"bed_0002\.txt must hold rows"):
        load("modelnet10")
    assert not list((tmp_path / "prepared").rglob("*tfrecord*"))
    (tmp_path / "data" / "bed" / "bed_0002.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"bed_0002\.txt is missing.*modelnet\.cs\.princeton\.edu"):
        load("modelnet10")


def test_the_wrong_set_and_a_cut_off_file_are_named(tmp_path, load):
    write_modelnet_hdf5(tmp_path / "data", TEN)
    with pytest.raises(ValueError, match="use modelnet10"):
        load("modelnet40")
    path = tmp_path / "data" / "ply_data_test0.h5"
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(ValueError, match=r"ply_data_test0\.h5 is no ModelNet"):
        load("modelnet10")


def test_real_downloads(real_data, load):
    meshes = load("modelnet10", real_data / "modelnet10_off")
    assert sorted(label for _, label in meshes) == sorted([*range(10)] * 2)
    np.testing.assert_allclose(np.linalg.norm(meshes[0][0].features(pa.clouds.NORMAL), axis=1), 1, rtol=1e-5)
    for name, counts in {"modelnet10": (3991, 908), "modelnet40": (9843, 2468)}.items():
        builder = pa.data_prep.make_builder(name, real_data / f"{name}_ply_hdf5_1024")
        assert tuple(map(len, builder.sources.values())) == counts
