import random
import time

import numpy as np

import pointasnl_tf as pa
from support.training_processes import finish, started, train

RECIPE = {"recipe": "release", "decay_step": 20, "dropout_rate": 0.3}


def state(path):
    task = pa.tasks.load(path, compile=True)
    scores = [row["val_accuracy"] for row in task.provenance.progress["history"]]
    return [*task.network.get_weights(), *map(np.array, task.optimizer.variables), scores]


def wait_for(condition, process):
    while not condition():
        assert process.is_alive(), "The run ended before it could be killed."
        time.sleep(0.001)


def test_a_run_that_is_killed_again_and_again_ends_bit_for_bit_like_an_unbroken_one(tmp_path):
    whole, broken, chance = tmp_path / "whole", tmp_path / "broken", random.Random(0)
    finish((train, whole, "one device", RECIPE, 5))

    def checkpoint():
        return [path.stat().st_mtime_ns for path in broken.glob("latest_model.keras")]

    for while_saving in (True, False, True, False):
        before = checkpoint()
        with started((train, broken, "one device", RECIPE, 5)) as (process,):
            wait_for(lambda before=before: checkpoint() != before, process)
            time.sleep(chance.uniform(0, 0.15))
            if while_saving:
                wait_for(lambda: any(broken.glob(".partial-*.keras")), process)
    finish((train, broken, "one device", RECIPE, 5))

    assert (broken / "train.log").read_text().count("Resuming") == 4
    assert not list(broken.glob(".partial-*.keras"))
    for name in ("latest_model.keras", "best_model.keras"):
        for resumed, unbroken in zip(state(broken / name), state(whole / name), strict=True):
            np.testing.assert_array_equal(resumed, unbroken)
