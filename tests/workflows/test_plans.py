import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.workflows import own_files
from pointasnl_tf.workflows.holdout import choose_files
from support.scans import MAP_ORIGIN, street, write_las, write_street
from support.scene_sets import write_s3dis
from support.toy_networks import replace_networks
from support.toy_scenes import ToySegmenter
from support.toy_shapes import ToyClassifier, toy_shapes
from support.villages import village, write_village


def plan(folder, *arguments, **settings):
    return pa.tasks.plan_training(folder, *arguments, make_network=ToySegmenter, **settings)


def names(files):
    return [path.name for path in files.clouds.paths]


def test_the_held_out_file_is_typical_and_takes_no_class_away():
    assert choose_files(np.array([[90, 10, 5], [90, 10, 0], [100, 0, 0], [0, 0, 0]]), 0.15) == [1]
    assert choose_files(np.array([[9, 1, 0], [9, 0, 1]]), 0.15) == []
    assert len(choose_files(np.ones((40, 2)), 0.15)) == 6


def test_files_are_split_whole(tmp_path):
    for seed in range(3):
        write_street(tmp_path / f"{seed}.laz", seed)
    result = plan(tmp_path)
    assert sorted(names(result.data) + names(result.validation)) == ["0.laz", "1.laz", "2.laz"]
    assert result.task.provenance.validation_files == names(result.validation)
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
    assert "no labelled point" in next(line for line in capsys.readouterr().out.split("\n") if "water" in line)
    assert names(plan(tmp_path, tmp_path / "train/b.laz").data) == ["a.laz"]
    with pytest.raises(ValueError, match="nothing to train on"):
        plan(tmp_path / "train", tmp_path)


def test_large_validation_data_is_cut_to_a_patch(tmp_path, monkeypatch):
    monkeypatch.setattr(own_files, "_VALIDATION_CROPS", 2)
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
    for kind in ("scenes", "shapes"):
        assert own_files.OwnFiles(pa.workflows.TrainingConfig.load(data=tmp_path / kind)).kind == kind


def test_a_class_may_be_called_train(tmp_path):
    for name, (points, _) in zip(("bus", "car", "train"), toy_shapes(3), strict=True):
        pa.clouds.write(tmp_path / name / "a.xyz", pa.clouds.PointCloud(points))
    assert pa.tasks.plan_training(tmp_path, make_network=ToyClassifier).task.classes.names == ("bus", "car", "train")


def test_empty_and_unlabelled_files_are_named_and_left_out(tmp_path, caplog):
    for seed in range(2):
        write_street(tmp_path / f"{seed}.laz", seed)
    clouds = {"empty.laz": street().select(slice(0)), "bare.ply": pa.clouds.PointCloud(street().xyz)}
    for name, cloud in clouds.items():
        pa.clouds.write(tmp_path / name, cloud)
    write_street(tmp_path / "raw.laz", classification=np.zeros(4000, int))
    result = plan(tmp_path)
    assert sorted(names(result.data) + names(result.validation)) == ["0.laz", "1.laz"]
    assert all(name in caplog.text for name in ("empty.laz", "bare.ply", "raw.laz"))
    caplog.clear()
    assert pa.tasks.score_files(result.task, tmp_path).support.sum() == 8000
    assert "empty.laz" in caplog.text and "bare.ply" in caplog.text


def test_labels_in_different_fields_are_refused_until_one_is_named(tmp_path):
    write_street(tmp_path / "a.laz")
    write_street(tmp_path / "b.laz", 1, label=np.arange(4000, dtype=np.uint8) % 50)
    with pytest.raises(ValueError, match=r"a\.laz has its labels in 'classification', and .*b\.laz in 'label'"):
        plan(tmp_path)
    assert plan(tmp_path, label_field="classification").task.classes.ids == (2, 6)
    assert pa.tasks.score_files(plan(tmp_path / "a.laz").task, tmp_path).support.sum() == 8000


def test_slivers_do_not_change_the_set_up(tmp_path):
    for seed in range(4):
        write_village(tmp_path / f"{2 * seed}.laz", seed, corner=(100 * seed, 0))
    alone = plan(tmp_path)
    for seed in range(4):
        sliver = pa.clouds.read(tmp_path / f"{2 * seed}.laz").select(slice(16))
        pa.clouds.write(tmp_path / f"{2 * seed + 1}.laz", sliver)
    result = plan(tmp_path)
    assert (result.task.cropping, result.task.encoding) == (alone.task.cropping, alone.task.encoding)
    assert names(result.validation) == names(alone.validation)


@pytest.mark.parametrize("num_points", [20_000, 150_000])
def test_a_very_dense_spot_does_not_change_the_set_up(num_points):
    tile = village()
    spot = tile.select(np.r_[np.arange(len(tile)), np.zeros(num_points, int)])
    spot.xyz[len(tile) :] += np.random.default_rng(0).uniform(0, (0.5, 0.5, 0.01), (num_points, 3))
    alone, task = (pa.tasks.SceneSegmenter.from_clouds([each], make_network=ToySegmenter) for each in (tile, spot))
    assert task.cropping.num_points == alone.cropping.num_points
    assert task.cropping.cell_size == pytest.approx(alone.cropping.cell_size, rel=0.1)
    assert task.class_weights == pytest.approx(alone.class_weights, rel=0.05)
    assert len(alone.label(spot)) == len(spot)


def test_a_file_without_a_unit_has_that_of_the_training_files(tmp_path):
    cloud = street()
    feet = (cloud.xyz - MAP_ORIGIN) / 0.3048
    write_las(tmp_path / "a.las", feet, crs="EPSG:2992", intensity=cloud["intensity"], classification=cloud.labels)
    plan(tmp_path).task.save(tmp_path / "task.keras")
    task = pa.tasks.load(tmp_path / "task.keras")
    unstated = pa.clouds.PointCloud(pa.clouds.read(tmp_path / "a.las").xyz, cloud.fields)
    np.testing.assert_array_equal(task.labeling(unstated).confidence, task.labeling(tmp_path / "a.las").confidence)
    assert task.describe_points()["unit"] == "metre"
    pa.clouds.write(tmp_path / "b.ply", pa.clouds.PointCloud(cloud.xyz * 1000, cloud.fields))
    assert plan(tmp_path / "b.ply", unit="mm").task.describe_points()["unit"] == "metre"


@pytest.mark.parametrize("val_data", [None, "b.laz"])
def test_scoring_the_training_file_says_so(tmp_path, caplog, val_data):
    paths = [write_street(tmp_path / f"{name}.laz", seed) for seed, name in enumerate("ab")]
    task = plan(paths[0], val_data and paths[1]).task
    pa.tasks.score_files(task, paths[1])
    assert "too high" not in caplog.text
    pa.tasks.score_files(task, paths[0])
    assert "trained or chosen on 1 of these" in caplog.text


@pytest.mark.slow
def test_the_seed_of_a_run_decides_its_first_weights(tmp_path):
    path, short = write_street(tmp_path / "a.laz"), {"epochs": 1, "epoch_samples": 4}
    weights = [
        plan(path, seed=first, num_points=256, learning_rate=1e-9)
        .run(tmp_path / str(first), seed=1, **short)
        .get_weights()[0]
        for first in (0, 1)
    ]
    np.testing.assert_array_equal(*weights)
    assert np.abs(plan(path).task.get_weights()[0] - weights[0]).max() > 0.1


def test_a_preset_trains_and_is_scored_from_python(tmp_path, monkeypatch):
    replace_networks(monkeypatch, "scenes", ToySegmenter)
    data = {"data": write_s3dis(tmp_path / "data"), "preset": "quick_s3dis", "prepared_dir": tmp_path / "prepared"}
    task = pa.tasks.plan_training(**data, num_points=128).run(tmp_path / "run", epochs=1, epoch_samples=8)
    assert (task.cropping.cell_size, task.provenance.data_set) == (0.05, "s3dis")
    assert pa.tasks.score_files(task, **data).support.sum() == 400
    with pytest.raises(pa.InputError, match="`block_size` would have no effect"):
        pa.tasks.plan_training(**data, block_size=2)
    with pytest.raises(TypeError, match="Did you mean 'epochs'"):
        pa.tasks.plan_training(**data, epoch=2)


def test_a_network_setting_changes_that_option_of_the_pretrained_architecture(tmp_path):
    path = write_street(tmp_path / "a.laz")
    first = pa.tasks.plan_training(path, model="pointnet2", radii=[0.2, 0.4, 0.8, 1.6]).task
    first.save(tmp_path / "first.keras")
    network = pa.tasks.plan_training(path, pretrained=tmp_path / "first.keras", attention_after=[3]).task.network
    assert (type(network), network.radii, network.attention_after) == (type(first.network), first.network.radii, (3,))
    with pytest.raises(ValueError, match="`local_cell` would have no effect"):
        pa.tasks.plan_training(path, pretrained=tmp_path / "first.keras", local_cell="point_net")
