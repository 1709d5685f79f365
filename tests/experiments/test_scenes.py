"""The scene presets and the demo, with a small network in the segmenters' place."""

import json
from pathlib import Path

import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.experiments.main import main
from pointasnl_tf.pipelines import Blocks, GridCrops
from pointasnl_tf.workflows import demonstration
from support.scene_sets import write_kitti, write_s3dis, write_scannet
from support.toy_networks import replace_networks
from support.toy_scenes import ToySegmenter

SHORT = "--max_epoch 1 --epoch_sample 8 --num_point 128 --log_dir run"


@pytest.fixture
def pointasnl(command, monkeypatch):
    """Runs a command on the folder `data`."""
    replace_networks(monkeypatch, "scenes", ToySegmenter)
    return lambda line, status=0: command(f"{line} --data data --prepared_dir prepared", status)


def report(folder="dump"):
    return json.loads(Path(folder, "metrics.json").read_text())


@pytest.mark.parametrize(
    ("preset", "write", "cropping", "frame", "scales", "scored"),
    [
        ("s3dis", write_s3dis, Blocks(1.5, 0.2, 128, min_occupancy=0.02), "unit_ball", [255] * 3, 400),
        ("scannet", write_scannet, Blocks(1.5, 0.2, 128, min_occupancy=0.02), "unit_ball", [255] * 3, 341),
        ("scannet_grid", write_scannet, GridCrops(0.04, 128, 2, center_noise=0.35), "center", [1] * 3, 341),
        ("semantic_kitti", write_kitti, Blocks(10, 0.2, 128), "sensor", [1], None),
        ("semantic_kitti_grid", write_kitti, GridCrops(0.06, 128, centers="uniform", buffer=1024), "sensor", [], None),
        ("scannet_grid --recipe modern", write_scannet, GridCrops(0.04, 128, upright=True), "floor", [4] * 3, 341),
        ("semantic_kitti --recipe modern", write_kitti, GridCrops(0.06, 128, upright=True), "sensor", [5], None),
    ],
)
def test_presets_train_and_evaluate(pointasnl, preset, write, cropping, frame, scales, scored):
    write(Path("data"))
    assert "will be the last epoch" in pointasnl(f"train --preset {preset} {SHORT}")
    task = pa.tasks.load("run")
    assert (task.cropping, task.encoding.frame) == (cropping, frame)
    assert [feature.scale for feature in task.encoding.features] == scales
    pointasnl("evaluate --model_path run/best_model.keras")
    if scored is None:
        raw = np.concatenate([np.fromfile(path, "<u4") for path in Path("data").glob("*/*/08/labels/*")])
        scored = (raw & 0xFFFF != 1).sum()
    assert (np.sum(report()["confusion"]), report()["seen_scenes"]) == (scored, 0)
    assert Path("dump/scene.png").exists()


def test_a_kitti_submission_holds_raw_ids_in_point_order(pointasnl):
    write_kitti(Path("data"))
    assert "val_mean_iou" in pointasnl(f"train --preset semantic_kitti_grid --split test {SHORT}")
    assert "no labels" in pointasnl("evaluate --model_path run")
    scan = Path("data/dataset/sequences/11/velodyne/000001.bin")
    written = np.fromfile("dump/submission/sequences/11/predictions/000001.label", "<u4")
    np.testing.assert_array_equal(written, pa.tasks.load("run").label(scan))
    assert written.min() >= 10
    assert "chosen on 2 of these" in pointasnl("evaluate --model_path run --test_area 8")


def test_a_release_checkpoint_never_answers_unlabelled(pointasnl, monkeypatch):
    write_scannet(Path("data"))
    Path("model.ckpt.index").touch()
    network = ToySegmenter(21, 3)
    kernel = np.zeros((6, 21))
    kernel[3, 16], kernel[5, 2] = 9, 9  # Red is the shower curtain, and blue the floor.
    network.head.set_weights([kernel, 99 * np.eye(21)[0]])
    monkeypatch.setattr(pa.models, "load_release_checkpoint", lambda *_, **__: network)
    evaluate = "evaluate --model_path model.ckpt --preset scannet --num_point 128 --num_votes 2"
    pointasnl(f"{evaluate} --voxel_size 0.05")
    assert report()["mean_iou"] == report()["official_mean_iou"] == report()["voxel_accuracy"] == 1
    pointasnl(f"{evaluate} --split test")
    heights = pa.clouds.read("data/scans_test/scene0707_00/scene0707_00_vh_clean_2.ply").xyz[:, 2]
    np.testing.assert_array_equal(np.loadtxt("dump/submission/scene0707_00.txt"), np.where(heights > 0, 28, 2))


def test_six_fold_pools_the_areas(pointasnl):
    write_s3dis(Path("data"))
    pointasnl(f"six_fold --preset s3dis --num_votes 1 {SHORT}")
    folds = [report(f"run/area_{area}/scores") for area in (1, 5)]
    assert [(fold["scenes"], fold["seen_scenes"]) for fold in folds] == [(2, 0), (1, 0)]
    assert report("run")["confusion"] == np.add(*(fold["confusion"] for fold in folds)).tolist()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--test_area 3", "No test scene matches 'Area_3'"),
        ("--test_area five", "--test_area takes whole numbers"),
        ("--test_area 1,5", "no scene left for the train split"),
        ("--val_scenes Area_5", "which is to be scored"),
        ("--model pointasnl_cls", "cannot label scenes"),
        ("--in_radius 2", "--in_radius would have no effect"),
        ("--with_remission", "--with_remission would have no effect"),
    ],
)
def test_bad_flags_are_refused(pointasnl, flags, message):
    write_s3dis(Path("data"))
    assert message in pointasnl(f"train --preset s3dis {flags}", status=1)


def test_the_demo_leaves_a_model_scores_and_a_picture(tmp_path, monkeypatch):
    monkeypatch.setattr(pa.models, "CompactPointASNLSegmenter", ToySegmenter)
    monkeypatch.setattr(demonstration, "TRAINING_ROOMS", [1])
    monkeypatch.setitem(demonstration.LANDSCAPE, "side", 40)
    assert main(["demo", "--log_dir", str(tmp_path), "--max_minutes", "0.02"]) == 0
    room = pa.clouds.read(tmp_path / "room.ply")
    np.testing.assert_array_equal(pa.tasks.load(tmp_path).label(room), room["prediction"])
    assert report(tmp_path)["accuracy"] == (room.labels == room["prediction"]).mean()
    assert (tmp_path / "room.png").exists() and (tmp_path / "landscape.png").exists()
    labelled = pa.clouds.read(tmp_path / "landscape.laz")
    assert (labelled["classification"] == labelled["original_classification"]).mean() > 0.9


def test_a_quick_preset_sees_scenes_as_own_files_are_seen_and_its_minutes_yield_to_epochs(pointasnl):
    write_s3dis(Path("data"))
    pointasnl(f"train --preset quick_s3dis {SHORT}")
    task = pa.tasks.load("run")
    assert (task.recipe.name, task.cropping) == ("quick", GridCrops(0.05, 128, upright=True))
    assert task.encoding.terrain and task.encoding.frame == "center" and task.encoding.scale == pytest.approx(0.8)
    assert json.loads(Path("run/run.json").read_text())["length"] == {"epochs": 1, "max_minutes": None}
