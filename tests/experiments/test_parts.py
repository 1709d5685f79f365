"""train, evaluate and predict on ShapeNetPart, with a small network in the segmenters' place."""

import json
from pathlib import Path

import pytest

import pointasnl_tf as pa
from support.toy_networks import replace_networks
from support.toy_parts import ToyPartSegmenter, write_shapenet_part

DATA = "--data data --prepared_dir prepared"
SHORT = f"{DATA} --num_point 32 --batch_size 2 --log_dir run"


@pytest.fixture
def pointasnl(command, monkeypatch):
    replace_networks(monkeypatch, "parts", ToyPartSegmenter)
    return command


def test_train_vote_over_checkpoints_and_predict(pointasnl):
    write_shapenet_part(Path("data"))
    assert "val_instance_mean_iou" in pointasnl(
        f"train --preset pan_shapenet_part {SHORT} --max_epoch 4 --snapshot_gap 2"
    )
    snapshots = sorted(map(str, Path("run").glob("epoch_*")))
    assert snapshots == ["run/epoch_2.keras", "run/epoch_4.keras"]

    assert "too high" not in pointasnl(f"evaluate --model_path {','.join(snapshots)} {DATA}")
    report, voter = (
        json.loads(Path("dump/metrics.json").read_text()),
        pa.tasks.ensemble(list(map(pa.tasks.load, snapshots))),
    )
    scores = voter.score(pa.data_prep.load("shapenet_part", "data", "test", "prepared"))
    assert (report["instance_mean_iou"], report["class_mean_iou"]) == (scores.instance_mean_iou, scores.class_mean_iou)
    assert Path("dump/parts.png").exists()

    predict = "predict --model_path run --input data/04379243/points --output labelled --output_format ply"
    assert "--category is required" in pointasnl(predict, 1)
    pointasnl(f"{predict} --category Table")
    assert set(pa.clouds.read("labelled/test.ply")["prediction"]) <= {47, 48, 49}

    table = pa.data_prep.load("shapenet_part", "data", "test", "prepared")[1]
    pa.clouds.write("own/table.ply", table[0])
    pointasnl("evaluate --model_path run --data own --category table")
    expected = pa.tasks.load("run").score([table]).instance_mean_iou
    assert json.loads(Path("dump/metrics.json").read_text())["instance_mean_iou"] == expected


def test_a_folder_without_lists_is_taken_whole_only_when_asked(pointasnl):
    write_shapenet_part(Path("data"), normals=True, lists=False)
    assert "--split all" in pointasnl(f"train --preset shapenet_part {SHORT}", 1)
    pointasnl(f"train --preset shapenet_part {SHORT} --max_epoch 1 --split all")
    assert pa.tasks.load("run").normals
