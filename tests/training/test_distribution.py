import time

import numpy as np
import pytest

import pointasnl_tf as pa
from support.training_processes import cluster, finish, fit, started, train

# Adam would turn the rounding noise in a normalised bias's gradient into whole steps.
RECIPE = {"optimizer": "momentum"}
EPOCHS = 3


def outcome(log_dir):
    task = pa.tasks.load(log_dir / "latest_model.keras")
    return task.network.get_weights(), task.provenance.progress["history"]


def assert_same_weights(weights, expected):
    for weight, expected_weight in zip(weights, expected, strict=True):
        np.testing.assert_allclose(weight, expected_weight, atol=2e-5)


@pytest.fixture(scope="module")
def one_device(tmp_path_factory):
    log_dir = tmp_path_factory.mktemp("one")
    finish((train, log_dir, "one device", RECIPE, EPOCHS))
    return outcome(log_dir)


@pytest.mark.parametrize("workers", [1, 2], ids=["two devices", "two workers"])
def test_replicas_match_one_device(tmp_path, one_device, workers):
    places = cluster(2) if workers == 2 else ["two devices"]
    finish(*[(train, tmp_path, place, RECIPE, EPOCHS) for place in places])
    weights, history = outcome(tmp_path)
    assert_same_weights(weights, one_device[0])
    for row, expected in zip(history, one_device[1], strict=True):
        assert row == pytest.approx(expected, abs=1e-5)
    assert (tmp_path / "train.log").read_text().count("Trained") == 1


@pytest.mark.slow
def test_a_job_resumes_after_a_worker_is_killed(tmp_path, one_device):
    with started(*[(train, tmp_path, place, RECIPE, EPOCHS) for place in cluster(2)]) as (chief, other):
        while not (tmp_path / "best_model.keras").exists():
            assert chief.is_alive()
            time.sleep(0.001)
        other.kill()
        chief.join(600)
        assert chief.exitcode not in (0, None)
    finish(*[(train, tmp_path, place, RECIPE, EPOCHS) for place in cluster(2)])
    assert "Resuming" in (tmp_path / "train.log").read_text()
    assert_same_weights(outcome(tmp_path)[0], one_device[0])


def test_stock_fit_works_on_two_workers(tmp_path):
    places = ["one device", *cluster(2)]
    finish(*[(fit, tmp_path / f"{number}.npz", place, RECIPE) for number, place in enumerate(places)])
    with np.load(tmp_path / "0.npz") as alone, np.load(tmp_path / "2.npz") as shared:
        assert_same_weights(shared.values(), alone.values())
