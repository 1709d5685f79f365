import csv
import json
import shutil
from pathlib import Path

import laspy
import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.experiments.main import main
from support.scans import street, write_street
from support.toy_networks import replace_networks
from support.toy_scenes import ToySegmenter
from support.toy_shapes import ToyClassifier, toy_shapes

QUICK = "--learning_rate 0.1 --max_epoch 1"


def pointasnl(line):
    return main(line.split())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    for number in range(3):
        write_street(folder / f"tiles/{number}.laz", number, (20 * number, 0))
    with pytest.MonkeyPatch.context() as patch:
        replace_networks(patch, "scenes", ToySegmenter)
        flags = f"--class_names 6:block --num_point 512 --epoch_sample 320 {QUICK}"
        assert pointasnl(f"train --data {folder}/tiles --log_dir {folder}/run {flags}") == 0
    return folder


def test_a_model_and_one_unlabelled_file_are_enough(run, tmp_path):
    model = tmp_path / "model.keras"
    model.write_bytes((run / "run/best_model.keras").read_bytes())
    new = write_street(tmp_path / "new.laz", 9, classification=np.zeros(4000, int))
    assert pointasnl(f"predict --model_path {model} --input {new} --output {tmp_path}/out.laz --color_by_class") == 0
    before, after = laspy.read(new), laspy.read(tmp_path / "out.laz")
    assert (after.classification == street(seed=9).labels).mean() > 0.95
    assert (after.xyz == before.xyz).all() and after.header.parse_crs() == before.header.parse_crs()
    assert len(set(after.red)) == 2


def test_a_bad_file_in_a_folder_is_listed_last(run, tmp_path, capsys):
    write_street(tmp_path / "in/b.laz")
    (tmp_path / "in/a.laz").write_text("not a scan")
    assert pointasnl(f"predict --model_path {run}/run --input {tmp_path}/in --output {tmp_path}/out") == 1
    assert "a.laz: it does not start with a LAS header" in capsys.readouterr().err.splitlines()[-1]
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["b.laz"]


def test_evaluate(run, tmp_path):
    assert (
        pointasnl(f"evaluate --model_path {run}/run --data {run}/tiles --split validation --dump_dir {tmp_path}") == 0
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert [row["name"] for row in metrics["classes"]] == ["ground", "block"]
    assert sum(row["count"] for row in metrics["classes"]) == 4000 and metrics["mean_iou"] > 0.9
    assert len(list(tmp_path.glob("[012].png"))) == 1


@pytest.mark.slow
def test_a_benchmarks_model_is_scored_on_plain_files(run, tmp_path):
    task = pa.tasks.load(run / "run")
    task.provenance.data_set = "s3dis"
    task.save(tmp_path / "model.keras")
    assert pointasnl(f"evaluate --model_path {tmp_path}/model.keras --data {run}/tiles --dump_dir {tmp_path}") == 0
    assert np.sum(json.loads((tmp_path / "metrics.json").read_text())["confusion"]) == 12_000


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--ignore_labels two", "whole numbers"),
        ("--label_map 3-5", "3:5,4:5"),
        ("--label_field kind", "no field 'kind'"),
        ("--label_suffix .labels", "0.labels"),
        ("--features rgb,nir", "no field 'nir'"),
        ("--pretrain_dir nowhere", "nowhere"),
    ],
)
def test_bad_flags_are_explained(run, tmp_path, capsys, flags, message):
    assert pointasnl(f"train --data {run}/tiles --log_dir {tmp_path}/run {flags}") == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_subfolder_for_each_class_trains_a_classifier(tmp_path, monkeypatch):
    names = {0: "train", 7: "=disc", 255: "rod"}
    for number, (points, id_) in enumerate(toy_shapes(45)):
        path = tmp_path / "shapes" / names[id_] / ("test" if number < 9 else "train") / f"{number}.xyz"
        pa.clouds.write(path, pa.clouds.PointCloud(points))
    replace_networks(monkeypatch, "shapes", ToyClassifier)
    data, model = f"{tmp_path}/shapes", f"--model_path {tmp_path}/run"
    flags = "--num_point 32 --norotation --learning_rate 0.05 --max_epoch 3"
    assert pointasnl(f"train --data {data} --log_dir {tmp_path}/run {flags}") == 0
    assert pointasnl(f"evaluate {model} --data {data} --dump_dir {tmp_path}") == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["confusion"] == (3 * np.eye(3)).tolist()

    assert pointasnl(f"predict {model} --input {data} --output {tmp_path}/classes.csv") == 0
    rows = list(csv.DictReader((tmp_path / "classes.csv").read_text().splitlines()))
    assert len(rows) == 45 and {row["class"] for row in rows} == {"train", "'=disc", "rod"}
    assert np.mean([row["file"].startswith(row["class"]) for row in rows]) > 0.9


@pytest.mark.slow
def test_fine_tuning_trains_on_from_another_run(run, tmp_path, capsys):
    flags = f"--pretrain_dir {run}/run --class_names 6:block --num_point 512 --epoch_sample 16 {QUICK}"
    assert pointasnl(f"train --data {run}/tiles --log_dir {tmp_path} {flags}") == 0
    assert "Outputs kept for the classes" in capsys.readouterr().out
    assert pa.tasks.load(tmp_path).classes == pa.tasks.load(run / "run").classes


def test_a_resumed_run_keeps_its_task_and_settings_and_refuses_others(run, command):
    train = f"train --data {run}/tiles --log_dir old --num_point 512"
    with pytest.MonkeyPatch.context() as patch:  # Afterwards the default network is another.
        replace_networks(patch, "scenes", ToySegmenter)
        command(f"{train} --recipe modern --batch_size 8 --epoch_sample 16 --max_epoch 1 --label_map 7-8:6")

    assert "Trained 2 steps" in command(train)
    assert "Resuming from step 2" in command(f"{train} --max_epoch 2 --label_map 7:6,8:6")
    assert "--num_point was 512 and is now 256" in command(f"{train} --num_point 256", status=1)
    assert "--seed was 0 and is now 1" in command(f"{train} --seed 1", status=1)
    task = pa.tasks.plan_training(run / "tiles", make_network=ToySegmenter).run("old", epochs=3)
    assert (type(task.network), task.recipe.name, task.recipe.batch_size) == (ToySegmenter, "modern", 8)
    assert pa.tasks.load("old/latest_model.keras").provenance.progress["step"] == 6


@pytest.mark.parametrize("change", ["points", "labels"])
def test_a_run_is_not_resumed_on_other_data_of_as_many_files(run, command, change):
    shutil.copytree(run, "copy")
    train = "train --data copy/tiles --log_dir copy/run"
    assert "Resuming" in command(train)
    labels = {"classification": street(seed=1).labels[::-1]} if change == "labels" else {}
    write_street(Path("copy/tiles/1.laz"), 7 if change == "points" else 1, (20, 0), **labels)
    assert "the data has changed" in command(train, status=1)


def test_evaluate_says_when_it_scores_training_data(run, command):
    shutil.copytree(run / "tiles", "renamed")
    write_street(Path("renamed/new.laz"), 9)
    assert "trained or chosen on 2 of these" in command(f"evaluate --model_path {run}/run --data renamed")
    assert "too high" not in command(f"evaluate --model_path {run}/run --data renamed --split validation")
