import errno
import json
import os
import signal
import time

import filelock
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import pointasnl_tf as pa
from support.toy_shapes import toy_shapes, toy_task

DATA = toy_shapes(12)


def after_each_step(task, action):
    """Calls `action(step number)` between the training steps."""
    task.compile()
    task.make_train_function()
    step = task.train_function

    def step_then_act(iterator):
        logs = step(iterator)
        action(int(task.optimizer.iterations.numpy()))
        return logs

    task.train_function = step_then_act
    return task


def saved_step(path):
    return pa.tasks.load(path).provenance.progress["step"]


def test_a_run_keeps_its_best_epoch_and_its_records(tmp_path):
    task, correct = toy_task(), iter([1, 3, 2])
    task.score = lambda data: pa.training.Scores(np.array([[(hits := next(correct)), 4 - hits], [0, 0]]), ["a", "b"])
    history = pa.training.train(task, DATA, tmp_path, DATA, epochs=3, settings={"note": "mine"})

    assert [row["val_accuracy"] for row in history] == [0.25, 0.75, 0.5]
    assert (saved_step(tmp_path / "best_model.keras"), saved_step(tmp_path / "latest_model.keras")) == (6, 9)
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["steps"], record["settings"]["note"], record["versions"]["numpy"]) == (9, "mine", np.__version__)
    events = EventAccumulator(str(tmp_path / "tensorboard" / "validation")).Reload()
    assert [event.step for event in events.Tensors("accuracy")] == [3, 6, 9]
    assert "not scored: b" in (tmp_path / "train.log").read_text()
    assert (tmp_path / "curves.png").exists()

    assert pa.training.train(toy_task(), DATA, tmp_path, DATA, epochs=3) == history
    with pytest.raises(ValueError, match=r"learning_rate was 0\.05 and is now 0\.5"):
        pa.training.train(toy_task(learning_rate=0.5), DATA, tmp_path, DATA, epochs=3)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_within_the_epoch(tmp_path, number):
    task = after_each_step(toy_task(), lambda step: step == 2 and os.kill(os.getpid(), number))
    with pytest.raises(KeyboardInterrupt):
        pa.training.train(task, DATA, tmp_path, epochs=9)
    assert saved_step(tmp_path / "latest_model.keras") == 2


def test_a_run_that_was_stopped_in_validation_scores_that_epoch_when_it_resumes(tmp_path):
    task = toy_task()
    task.score = lambda data: os.kill(os.getpid(), signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        pa.training.train(task, DATA, tmp_path / "broken", DATA, epochs=2)
    resumed, unbroken = (
        pa.training.train(toy_task(), DATA, tmp_path / name, DATA, epochs=2) for name in ("broken", "whole")
    )
    assert resumed == unbroken


@pytest.mark.parametrize("recipe", ["release", "modern"])
def test_the_schedule_is_fitted_to_a_time_budget(tmp_path, monkeypatch, recipe):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    task = toy_task(recipe, decay_step=4000, decay_rate=0.1)
    after_each_step(task, lambda step: clock.append(clock.pop() + (20 if step == 1 else 2)))
    length = {"epochs": 10, "epoch_samples": 1000, "max_minutes": 1.01}
    pa.training.train(task, DATA, tmp_path, **length)
    assert json.loads((tmp_path / "run.json").read_text())["steps"] == 21
    assert float(task.optimizer.learning_rate) == pytest.approx(0.05 / 100)
    again = pa.training.train(toy_task(recipe, decay_step=4000, decay_rate=0.1), DATA, tmp_path, **length)
    assert again[-1]["step"] == 21


def test_divergence_stops_the_run_and_keeps_the_last_good_model(tmp_path):
    task = toy_task()
    after_each_step(task, lambda step: step == 4 and task.network.head.bias.assign([np.nan] * 3))
    with pytest.raises(FloatingPointError, match="loss turned non-finite after step 4"):
        pa.training.train(task, DATA, tmp_path, epochs=9)
    assert saved_step(tmp_path / "latest_model.keras") == 3


def test_a_full_disk_harms_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    task = after_each_step(toy_task(), lambda step: step == 4 and monkeypatch.setattr(os, "fsync", full))
    with pytest.raises(OSError, match=r"_model\.keras.*No space left"):
        pa.training.train(task, DATA, tmp_path, epochs=9)
    assert (saved_step(tmp_path / "best_model.keras"), saved_step(tmp_path / "latest_model.keras")) == (3, 3)
    assert not list(tmp_path.glob(".partial*"))


def test_a_folder_in_use_or_with_a_strangers_model_is_refused(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(OSError, match="in use by another run"):
        pa.training.train(toy_task(), DATA, tmp_path, epochs=1)
    (tmp_path / "best_model.keras").write_text("precious")
    with pytest.raises(ValueError, match=r"no readable run\.json"):
        pa.training.train(toy_task(), DATA, tmp_path, epochs=1)
    assert (tmp_path / "best_model.keras").read_text() == "precious"


def test_the_quick_recipe_picks_its_best_epoch_from_the_last_third(tmp_path):
    task, correct = toy_task("quick"), iter([4, 1, 1, 2, 3, 2])
    task.score = lambda data: pa.training.Scores(np.array([[(hits := next(correct)), 4 - hits], [0, 0]]), ["a", "b"])
    pa.training.train(task, DATA, tmp_path, DATA, epochs=6)
    assert saved_step(tmp_path / "best_model.keras") == 15
