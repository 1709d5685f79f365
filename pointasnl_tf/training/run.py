"""A training run that logs, keeps its best model, fits a time budget, and resumes where it was stopped."""

import math
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.unit import normalizing_units
from pointasnl_tf.training.checksums import Checksummed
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
    """Trains a task in `log_dir`, or resumes the run that is there. Returns each epoch's scores.

    Args:
        task: A task, compiled or not. To distribute the run, make it in the scope of a `tf.distribute` strategy.
        data: What the task's `dataset` takes.
        log_dir: The run's folder.
        validation: Data whose score picks the best epoch. Without it, the last epoch is the best.
        epochs: The run's length.
        max_minutes: A time budget. The run ends at whichever limit comes first, and its schedule is fitted to that.
        epoch_samples: The size of an epoch, if not the task's own.
        validate_every: Epochs between two validations. The last epoch is always validated.
        checkpoint_minutes: Time between checkpoints within an epoch.
        snapshot_gap: Keeps every so many epochs as epoch_N.keras, for `tasks.ensemble`.
        seed: Decides the order and augmentation of the samples.
        settings: More to record in run.json. A run only resumes with the same, and with the same data.
    """
    if epochs is None and max_minutes is None:
        raise InputError("A run needs a length: give epochs or max_minutes.")
    limits = {"epochs": epochs, "max_minutes": max_minutes, "epoch_samples": epoch_samples}
    for name, value in (limits | {"validate_every": validate_every, "snapshot_gap": snapshot_gap}).items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be a positive number, not {value}.")
    if not len(data):
        raise InputError("There is no training data.")
    loop = Loop(task, Path(log_dir), validation, validate_every, checkpoint_minutes, snapshot_gap)
    if not loop.folder.latest.exists():
        check_batch_size(task, task.recipe.batch_size)
    config = {name: value for name, value in task.get_config().items() if name not in ("provenance", "format_version")}
    fixed = (settings or {}) | {
        "epoch_samples": epoch_samples,
        "seed": seed,
        "recipe": task.recipe.name,
        "task": config,
    }
    with loop.folder.lock(), loop.workers.in_contact():
        examples, held = (Checksummed(part or (), task.features) for part in (data, validation))
        stream = task.training_stream(examples, seed)
        identity = {
            "training_clouds": len(examples),
            "validation_clouds": len(held),
            "checksum_of_cloud_names": zlib.crc32(repr(getattr(data, "names", None)).encode()),
            "checksums_of_clouds": [examples.checksum(), held.checksum()],
        }
        loop.folder.begin(identity, fixed, {"epochs": epochs, "max_minutes": max_minutes})
        loop.restore()
        loop.plan(epoch_samples or stream.epoch_size, epochs, max_minutes)
        batch_size = task.recipe.batch_size
        loop.run(loop.workers.batches(stream, batch_size, start=loop.progress.step * batch_size))
    return loop.progress.history


def check_batch_size(model: keras.Model, batch_size: int) -> None:
    """Normalised by its own statistics in training, a lone sample looks nothing like it does afterwards."""
    replicas = model.distribute_strategy.num_replicas_in_sync
    units = [unit for unit in normalizing_units(model) if unit.uses_batch_statistics(training=True)]
    if any(batch_size < (2 if unit.synchronized else 2 * replicas) for unit in units):
        pooled = ", or `sync_bn`" if batch_size > 1 else ""
        raise InputError(
            f"Batch normalisation needs two samples or more on each device, and `batch_size` is {batch_size}. "
            f"Use a larger one{pooled}; a smaller `num_points` saves memory."
        )
