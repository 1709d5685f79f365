import shutil

import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.data_prep.scene_splits import SplitChoice
from support.scene_sets import write_kitti, write_s3dis, write_scannet
from support.toy_scenes import toy_scene


@pytest.fixture
def make(tmp_path):
    return lambda name, source, **choice: pa.data_prep.make_builder(name, source, tmp_path / "prepared", **choice)


def test_s3dis_as_downloaded(make, tmp_path, capsys):
    root = write_s3dis(tmp_path / "data" / "Stanford3dDataset_v1.2_Aligned_Version")
    (root / "Area_5" / ".DS_Store").touch()
    damaged = root / "Area_5/office_1/Annotations/floor_1.txt"
    damaged.write_bytes(damaged.read_bytes().replace(b".", b".\x10", 1))
    source = make("s3dis", tmp_path / "data")
    (room,), original = source.load("test"), toy_scene(400, 2, side=1.5)

    assert "3 of s3dis's 272 scenes: 2 in Area_1, 1 in Area_5" in capsys.readouterr().out
    assert source.load("train").names == ["Area_1/hallway_2", "Area_1/office_1"]
    for id_, name in {0: "floor", 2: "clutter", 6: "chair"}.items():
        rows = room.labels == source.classes.names.index(name)
        np.testing.assert_array_equal(room.xyz[rows], original.xyz[original.labels == id_])
        np.testing.assert_array_equal(room["green"][rows], original["green"][original.labels == id_])
    other_fold = make("s3dis", tmp_path / "data", test_area=1)
    assert (other_fold.data_dir, other_fold.load("train").names) == (source.data_dir, ["Area_5/office_1"])


def test_kitti_labels_and_splits(make, tmp_path):
    source = make("semantic_kitti", write_kitti(tmp_path / "data"))
    scan, original = source.load("val")[0], toy_scene(400, 2, side=8.0)
    names = np.array([*source.classes.names, "ignored"])[source.classes.indices(scan.labels)]
    expected = {0: "road", 2: "car", 6: "pole", 255: "ignored"}
    assert names.tolist() == [expected[id_] for id_ in original.labels]
    np.testing.assert_array_equal(scan["intensity"], original["red"] / 255)
    assert source.load("test")[0].label_field is None
    assert source.load("train").names == ["00/000000", "00/000001"]


def test_scannet_surface_points_follow_the_vertices(make, tmp_path):
    (plain,) = make("scannet", write_scannet(tmp_path / "data")).load("train")
    (filled,) = make("scannet", tmp_path / "data", surface=True).load("train")
    assert (len(plain), set(plain.labels), "context_only" in plain) == (386, {0, 2, 28}, False)
    np.testing.assert_array_equal(filled.xyz[filled["context_only"] == 0], plain.xyz)
    added = filled.select(slice(386, None))
    assert len(added) == pytest.approx(6 * 20 * 20, rel=0.25)  # One for each square centimetre.
    np.testing.assert_allclose(np.abs(added.xyz).max(axis=1), 0.1, atol=0.006)
    assert set(added.labels[added.xyz[:, 2] > 0.03]) == {28}
    assert set(added["red"][added.xyz[:, 2] > 0.04]) == {200}


def test_scannets_split_lists(make, tmp_path):
    folder = write_scannet(tmp_path / "data", lists=False)
    with pytest.raises(FileNotFoundError, match=r"scannetv2_train.txt.*github.com/ScanNet.*`split_dir`"):
        make("scannet", folder).load("train")
    splits = make("scannet", folder, split_dir=write_scannet(tmp_path / "other")).splits
    assert splits["train"] + splits["reported"] + splits["test"] == ["scene0000_00", "scene0011_00", "scene0707_00"]
    assert make("scannet", folder, test_scenes=["scene0000*"]).splits["train"] == ["scene0011_00"]


@pytest.mark.parametrize(
    ("name", "write", "victim", "origin"),
    [
        ("s3dis", write_s3dis, "Area_1/office_1/Annotations", "ethz.ch"),
        ("scannet", write_scannet, "scans/scene0011_00/scene0011_00_vh_clean_2.labels.ply", "scan-net.org"),
        ("semantic_kitti", write_kitti, "dataset/sequences/08/labels/000001.label", "semantic-kitti.org"),
    ],
)
def test_a_missing_file_is_named_with_its_origin(make, tmp_path, name, write, victim, origin):
    path = write(tmp_path / "data") / victim
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(FileNotFoundError, match=f"{victim}.*{origin}"):
        make(name, tmp_path / "data")


def test_a_failed_preparation_leaves_no_set(make, tmp_path):
    labels = write_kitti(tmp_path / "data") / "dataset/sequences/08/labels/000001.label"
    labels.write_bytes(labels.read_bytes()[:100])
    with pytest.raises(ValueError, match=r"000001\.label"):
        make("semantic_kitti", tmp_path / "data").load("train")
    assert not list((tmp_path / "prepared").rglob("*.tfrecord*"))


OFFICIAL = {"train": ["00/a", "00/b", "01/a"], "validation": ["08/a"], "test": ["11/a"]}
NAMES = [name for names in OFFICIAL.values() for name in names]


@pytest.mark.parametrize(
    ("choice", "train", "holdout", "reported"),
    [
        ({}, "00/a 00/b 01/a", "", "08/a"),
        ({"report": "test"}, "00/a 00/b 01/a", "08/a", "11/a"),
        ({"trainval": True, "val_scenes": ["b"]}, "00/a 01/a 08/a", "00/b", "11/a"),
        ({"test_scenes": ["00"], "train_scenes": ["0*"]}, "01/a 08/a", "", "00/a 00/b"),
        ({"test_scenes": ["08"], "report": "test"}, "00/a 00/b 01/a", "", "08/a"),
    ],
)
def test_the_three_roles_never_share_a_scene(choice, train, holdout, reported):
    splits = SplitChoice(**choice).apply(NAMES, OFFICIAL)
    assert [" ".join(splits[role]) for role in ("train", "holdout", "reported")] == [train, holdout, reported]


def test_bad_choices_are_refused():
    with pytest.raises(ValueError, match="08/a, which is to be scored"):
        SplitChoice(val_scenes=["08"]).apply(NAMES, OFFICIAL)
    with pytest.raises(ValueError, match="No test scene matches 'c'"):
        SplitChoice(test_scenes=["c"]).apply(NAMES, OFFICIAL)


def test_official_means_differ_only_on_absent_classes(make, tmp_path):
    scores = pa.training.Scores(np.array([[3, 1, 0], [0, 0, 0], [0, 0, 0]]), "abc")
    assert scores.mean_iou == 0.75
    assert make("scannet", write_scannet(tmp_path / "a")).official_mean_iou(scores) == 0.75 / 2
    assert make("semantic_kitti", write_kitti(tmp_path / "b")).official_mean_iou(scores) == 0.75 / 3


@pytest.mark.parametrize(
    ("name", "choice", "scenes", "points", "classes"),
    [
        ("s3dis", {}, 18, 1_047_026, 13),
        ("semantic_kitti", {"trainval": True}, 18, 2_222_965, 18),
        ("scannet", {"train_scenes": ["scene0000_00"]}, 1, 81_369, None),
    ],
)
def test_real_downloads(make, real_data, name, choice, scenes, points, classes):
    data = make(name, real_data / name, **choice).load("train")
    labels = np.concatenate([cloud.labels for cloud in data])
    assert (len(data), len(labels)) == (scenes, points)
    assert len(set(data.classes.indices(labels)) - {-1}) == classes if classes else len(set(labels)) == 24
