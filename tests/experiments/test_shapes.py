"""prepare, train and evaluate on ModelNet, with a small network in the classifier's place."""

import json

import pytest

import pointasnl_tf as pa
from pointasnl_tf.experiments.main import main
from support.toy_networks import replace_networks
from support.toy_shapes import ToyClassifier, write_modelnet_hdf5

NAMES = pa.data_prep.BUILDERS["modelnet10"].classes.names


@pytest.fixture
def pointasnl(tmp_path, monkeypatch, capsys):
    """Runs a command on a generated set without normals, and returns its status and output."""
    write_modelnet_hdf5(tmp_path / "data", NAMES, normals=False)
    monkeypatch.chdir(tmp_path)
    replace_networks(monkeypatch, "shapes", ToyClassifier)

    def run(line):
        status = main([*line.split(), "--data", "data", "--prepared_dir", "prepared"])
        return status, "".join(capsys.readouterr())

    return run


def test_prepare_train_resume_and_evaluate(pointasnl, tmp_path):
    assert "20 train, 20 test" in pointasnl("prepare --preset modelnet10 --num_point 32")[1]

    train = "train --preset modelnet10 --num_point 32 --normal False --rotation --batch_size 4 --log_dir run"
    status, output = pointasnl(f"{train} --max_epoch 1")
    assert (status, "Preparing" in output, "will be the last epoch" in output) == (0, False, True)
    assert "Resuming from step 5" in pointasnl(f"{train} --max_epoch 2")[1]
    assert "--batch_size was 4 and is now 5" in pointasnl(f"{train} --max_epoch 3 --batch_size 5")[1]

    status, output = pointasnl(
        "evaluate --model_path run/best_model.keras --num_votes 2 --noise --sparsity --dump_dir out"
    )
    report = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert (status, report["split"], list(report["accuracy_with_noise"])) == (0, "test", ["0", "1", "10"])
    assert report["accuracy"] == sum(row[index] for index, row in enumerate(report["confusion"])) / 20
    assert "night_stand" in output
    assert report["accuracy_with_sparsity"] == {"32": report["accuracy"]}
    assert all((tmp_path / "out" / name).exists() for name in ("confusion.png", "noise.csv", "sparsity.png"))


def test_validation_is_held_out_of_the_training_split(pointasnl, tmp_path):
    pointasnl("train --preset modelnet10 --nonormal --max_epoch 1 --val_fraction 0.25 --optimizer momentum")
    assert json.loads((tmp_path / "log" / "run.json").read_text())["settings"]["training_clouds"] == 15
    pointasnl("evaluate --model_path log --split validation")
    report = json.loads((tmp_path / "dump" / "metrics.json").read_text())
    assert sum(map(sum, report["confusion"])) == 5
    assert f"val_accuracy {report['accuracy']:.4f}" in (tmp_path / "log" / "train.log").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --preset modelnet10", "no normals. A model for it must be trained with --normal False"),
        ("train --preset modelnet10 --nonormal --recipe modern --decay_rate 0.5", "--decay_rate would have no effect"),
        ("train --preset modelnet10 --model pointasnl_sem_seg", "Use one of: pointasnl_cls"),
        ("train --preset modelnet10 --gpu 99", "--gpu names GPU 99"),
        ("evaluate --model_path nowhere.keras", "nowhere.keras"),
        ("evaluate", "--model_path is required"),
    ],
)
def test_mistakes_get_one_clear_line(pointasnl, line, message):
    status, output = pointasnl(line)
    assert status == 1
    assert message in output.splitlines()[-1]
