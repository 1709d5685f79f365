import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.tasks.files import holds_shapes, scene_plan
from pointasnl_tf.tasks.setup.split import held_out_files
from support.scans import street, write_street
from support.toy_scenes import ToySegmenter


def plan(folder, *arguments, **settings):
    return pa.tasks.plan_training(folder, *arguments, make_network=ToySegmenter, **settings)


def names(files):
    return [path.name for path in files.paths]


def test_the_held_out_file_is_typical_and_takes_no_class_away():
    assert held_out_files(np.array([[90, 10, 5], [90, 10, 0], [100, 0, 0], [0, 0, 0]])) == [1]
    assert held_out_files(np.array([[9, 1, 0], [9, 0, 1]])) == []
    assert len(held_out_files(np.ones((40, 2)))) == 6


def test_files_are_split_whole(tmp_path):
    for seed in range(3):
        write_street(tmp_path / f"{seed}.laz", seed)
    result = plan(tmp_path)
    assert sorted(names(result.data) + names(result.validation)) == ["0.laz", "1.laz", "2.laz"]
    assert result.task.provenance.settings["validation_files"] == names(result.validation)
    assert plan(tmp_path, val_fraction=0).validation is None


def test_one_file_is_split_by_area(tmp_path):
    result = plan(write_street(tmp_path / "a.laz"))
    (train,), (held,) = result.data, result.validation
    assert len(train) + len(held) == 4000 and len(held) == pytest.approx(600, abs=5)
    apart = (train.xyz.min(axis=0) >= held.xyz.max(axis=0)) | (train.xyz.max(axis=0) <= held.xyz.min(axis=0))
    assert apart[:2].any()


def test_split_folders_and_val_data_are_never_trained_on(tmp_path, capsys):
    for name in ("train/a", "train/b", "test/c"):
        write_street(tmp_path / f"{name}.laz")
    write_street(tmp_path / "val/d.laz", classification=np.resize([2, 9], 4000))
    result = plan(tmp_path)
    assert (names(result.data), names(result.validation)) == (["a.laz", "b.laz"], ["d.laz"])
    assert "not in the training data" in next(line for line in capsys.readouterr().out.split("\n") if "water" in line)
    assert names(plan(tmp_path, tmp_path / "train/b.laz").data) == ["a.laz"]
    with pytest.raises(ValueError, match="nothing to train on"):
        plan(tmp_path / "train", tmp_path)


def test_large_validation_data_is_cut_to_a_patch(tmp_path, monkeypatch):
    monkeypatch.setattr(scene_plan, "_VALIDATION_CROPS", 2)
    (patch,) = plan(write_street(tmp_path / "a.laz"), write_street(tmp_path / "b.laz", 1), num_points=256).validation
    assert len(patch) == 512 and np.ptp(patch.xyz[:, 0]) < 10


def test_the_model_remembers_how_its_files_were_read(tmp_path):
    cloud = street()
    for folder in ("train", "new"):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "a_vert.npy", np.column_stack([cloud["intensity"], cloud.xyz * 1000]))
    np.save(tmp_path / "train/a_label.npy", cloud.labels)
    reading = {"label_suffix": "_label.npy", "columns": ["intensity", "x", "y", "z"], "unit": "mm"}
    recipe = pa.training.Recipe.named("modern", learning_rate=0.1)
    task = plan(tmp_path / "train", num_points=256, recipe=recipe, **reading).run(tmp_path / "run", epochs=1)
    pa.tasks.predict_files(task, tmp_path / "new", tmp_path / "out")
    assert (np.load(tmp_path / "out/a_vert.npy")[:, 4] == cloud.labels).mean() > 0.9
    assert pa.tasks.score_files(task, tmp_path / "train").accuracy > 0.9


def test_subfolders_are_classes_only_if_the_clouds_have_no_labels(tmp_path):
    for folder in ("north", "south"):
        write_street(tmp_path / "scenes" / folder / "a.laz")
        write_street(tmp_path / "shapes/archive" / folder / "a.laz", classification=np.zeros(4000, int))
    assert not holds_shapes(tmp_path / "scenes")
    assert holds_shapes(tmp_path / "shapes")
