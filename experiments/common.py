"""Flags that several commands or kinds of task share, and what they stand for."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from pointasnl_tf import tasks, training
from pointasnl_tf.experiments.flags import Flags, preset_names


def define_data(flags: Flags) -> None:
    flags.define(str, "preset", None, f"A benchmark's flags, which yours override: {', '.join(preset_names())}.")
    flags.define(str, "data", None, "The folder that holds the data.")
    flags.define(str, "dataset", None, "Which benchmark set --data is, or `own`. A preset sets it.")
    flags.define(str, "prepared_dir", None, "Where prepared data is kept. Default: the user's cache folder.")
    flags.define(int, "num_point", None, "Points that the network sees at once.", minimum=1)


def define_model_path(flags: Flags, more: str = "") -> None:
    flags.define(str, "model_path", None, f"A .keras model or a run's folder{more}. Several, between commas, vote.")


def load_task(flags: Flags, load: Callable[[Path], tasks.Task] = tasks.load) -> tasks.Task:
    """The task of --model_path, or one in which the several there vote."""
    value = flags.required("model_path")
    is_one = os.path.lexists(value) or os.path.lexists(f"{value}.index")  # A name may hold a comma.
    return tasks.ensemble([load(Path(path)) for path in ([value] if is_one else filter(None, value.split(",")))])


def define_recipe(flags: Flags) -> None:
    flags.define(
        tuple(training.recipes.RECIPES), "recipe", None, "How to train. Default: the preset's, or by the data."
    )
    flags.define(int, "batch_size", None, "Samples in a step, over all devices.", minimum=1)
    flags.define(training.recipes.OPTIMIZERS, "optimizer", None, "Default: adam.")
    flags.define(float, "learning_rate", None, "The first rate. Default: 0.001, 0.002 (modern) or 0.005 (quick).")
    flags.define(float, "momentum", None, "Of --optimizer momentum. Default: 0.9.", minimum=0)
    flags.define(int, "decay_step", None, "Samples between two drops of the release recipe's rate.", minimum=1)
    flags.define(float, "decay_rate", None, "The factor of each drop.")


def recipe(flags: Flags, default: str = "release", **defaults: Any) -> training.Recipe:
    """The recipe that the flags ask for, with `defaults` for what they leave open."""
    name = flags.recipe or default
    changes = flags.given("batch_size", "optimizer", "learning_rate")
    if flags.optimizer == "momentum":
        changes |= flags.given("momentum")
    if name == "release":
        changes |= flags.given("decay_step", "decay_rate")
    return training.Recipe.named(name, **defaults | changes)


def define_devices(flags: Flags) -> None:
    flags.define(list, "gpu", None, "The GPUs to use, as in 0,1, or -1 for none. Default: all.")


def strategy(flags: Flags) -> tf.distribute.Strategy:
    """Hides the GPUs that were not asked for, and spans the rest and the machines of TF_CONFIG."""
    if flags.gpu is not None:
        gpus = {str(number): gpu for number, gpu in enumerate(tf.config.list_physical_devices("GPU"))}
        wanted = [number for number in flags.gpu if number != "-1"]
        if wanted == ["0"] and not gpus:  # The release's commands all say --gpu 0.
            print("TensorFlow sees no GPU, so this runs on the CPU.")
        elif missing := [number for number in wanted if number not in gpus]:
            raise ValueError(f"--gpu names GPU {missing[0]}, but TensorFlow sees {len(gpus)}, numbered from 0.")
        else:
            tf.config.set_visible_devices([gpus[number] for number in wanted], "GPU")
    return training.default_strategy()
