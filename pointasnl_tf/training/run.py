"""A training run that logs, keeps its best model, fits a time budget, and carries on where it was stopped."""

import math
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from pointasnl_tf.training.loop import Loop


def train(
    task: keras.Model,
    data: Sequence,
    log_dir: str | os.PathLike,
    validation: Sequence | None = None,
    *,
    epochs: int | None = None,
    max_minutes: float | None = None,
    epoch_samples: int | None = None,
    validate_every: int = 1,
    checkpoint_minutes: float = 5.0,
    snapshot_gap: int | None = None,
    seed: int = 0,
    settings: dict[str, Any] | None = None,
) -> list[dict[str, float]]:
    """Trains a task in `log_dir`, or carries on with the run that is there. Returns each epoch's scores.

    Args:
        task: A task, compiled or not. To distribute the run, make it in the scope of a `tf.distribute` strategy.
        data, validation: What the task's `dataset` and `score` take. Without `validation` the last epoch is the best.
        epochs, max_minutes: The run ends at whichever comes first, and its schedule is fitted to that.
        epoch_samples: The size of an epoch, if not the task's own.
        validate_every: Epochs between two validations. The last epoch is always validated.
        checkpoint_minutes: Time between checkpoints within an epoch.
        snapshot_gap: Keeps every so many epochs as epoch_N.keras, for `tasks.ensemble`.
        seed: Decides the order and augmentation of the samples.
        settings: More to record in run.json. A run only carries on with the same.
    """
    if epochs is None and max_minutes is None:
        raise ValueError("A run needs a length: give epochs or max_minutes.")
    limits = {"epochs": epochs, "max_minutes": max_minutes, "epoch_samples": epoch_samples}
    for name, value in (limits | {"validate_every": validate_every, "snapshot_gap": snapshot_gap}).items():
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"{name} must be a positive number, not {value}.")
    if not len(data):
        raise ValueError("There is no training data.")
    loop = Loop(task, Path(log_dir), validation, validate_every, checkpoint_minutes, snapshot_gap)
    config = {name: value for name, value in task.get_config().items() if name != "provenance"}
    sizes = {"training_clouds": len(data), "validation_clouds": len(validation or ()), "epoch_samples": epoch_samples}
    sizes["checksum_of_cloud_names"] = zlib.crc32(repr(getattr(data, "names", None)).encode())
    fixed = (settings or {}) | sizes | {"seed": seed, "recipe": task.recipe.name, "task": config}
    with loop.folder.claim(fixed, {"epochs": epochs, "max_minutes": max_minutes}), loop.workers.in_contact():
        stream = task.training_stream(data, seed)
        loop.restore()
        loop.plan(epoch_samples or stream.epoch_size, epochs, max_minutes)
        batch_size = task.recipe.batch_size
        loop.carry_on(loop.workers.batches(stream, batch_size, start=loop.progress.step * batch_size))
    return loop.progress.history
