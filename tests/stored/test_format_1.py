"""What users stored with version 0.3.0 opens, gives the same answers, and resumes."""

import json
import shutil

import keras
import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.experiments.main import main


@pytest.fixture(scope="module")
def contents(stored):
    return json.loads((stored / "contents.json").read_text())


@pytest.fixture(scope="module")
def answers(stored):
    return dict(np.load(stored / "answers.npz"))


@pytest.fixture(autouse=True)
def nothing_is_prepared_again(monkeypatch):
    monkeypatch.setattr(pa.data_prep.Builder, "download_and_prepare", lambda *_, **__: pytest.fail("prepared again"))


@pytest.fixture
def prepared(stored, contents):
    def load(name):
        source, settings = (contents["prepared"][name][key] for key in ("source", "settings"))
        return pa.data_prep.load(name, stored / source, "test", stored / "prepared", **settings)

    return load


def latest(stored, name):
    return keras.saving.load_model(stored / "runs" / name / "latest_model.keras")


@pytest.mark.parametrize("name", ["modelnet10", "shapenet_part", "s3dis"])
def test_prepared_data(prepared, answers, name):
    example = prepared(name)[0]
    np.testing.assert_array_equal((example if name == "s3dis" else example[0]).xyz, answers[name])


def test_a_segmenter_of_own_scenes_keeps_its_labels(stored, answers):
    assert len(set(answers["own_scenes"])) == 3
    assert (latest(stored, "own_scenes").label(stored / "new.laz") == answers["own_scenes"]).mean() >= 0.99


def test_a_segmenter_of_a_benchmark(stored, prepared, answers):
    labeling = latest(stored, "rooms").labeling(prepared("s3dis")[0], probabilities=True)
    np.testing.assert_allclose(labeling.probabilities, answers["rooms"], atol=1e-3)


def test_a_classifier(stored, prepared, answers):
    shapes = [cloud for cloud, _ in prepared("modelnet10")]
    np.testing.assert_allclose(latest(stored, "shapes").probabilities(shapes), answers["shapes"], atol=1e-3)


def test_a_part_segmenter(stored, prepared, answers):
    _, probabilities = latest(stored, "parts").labeling(*prepared("shapenet_part")[0])
    np.testing.assert_allclose(probabilities, answers["parts"], atol=1e-3)


@pytest.mark.parametrize(
    "name", ["own_scenes", "shapes", *(pytest.param(name, marks=pytest.mark.slow) for name in ("parts", "rooms"))]
)
def test_a_stopped_run_ends_as_it_would_have(stored, contents, name, tmp_path, monkeypatch):
    run = contents["runs"][name]
    shutil.copytree(stored / "runs" / name, tmp_path / "run")
    monkeypatch.chdir(stored)
    assert main(["train", *run["flags"].split(), "--log_dir", str(tmp_path / "run")]) == 0
    history = pa.tasks.load(tmp_path / "run/latest_model.keras").provenance.progress["history"]
    assert [epoch["step"] for epoch in history] == [epoch["step"] for epoch in run["history"]]
    for epoch, expected in zip(history, run["history"], strict=True):
        if epoch["step"] < run["stopped_at"]:
            assert epoch == expected
        assert epoch["loss"] == pytest.approx(expected["loss"], rel=0.05, abs=0.01)
