"""A training run that is ready to start."""

import dataclasses
import math
import os
from collections.abc import Sequence
from typing import Any

from pointasnl_tf import training
from pointasnl_tf.tasks.loading import load
from pointasnl_tf.tasks.task import Task

DEFAULT_MINUTES = 29.0  # With starting up, under half an hour.


@dataclasses.dataclass
class TrainingPlan:
    """A new task, its data, and the arguments for `training.train` that suit them."""

    task: Task
    data: Sequence
    validation: Sequence | None
    options: dict[str, Any]

    def run(self, log_dir: str | os.PathLike, **options: Any) -> Task:
        """Trains, and returns the best model. `epochs` or `max_minutes` replaces the default length."""
        if options.keys() & {"epochs", "max_minutes"}:
            options = {"epochs": None, "max_minutes": None} | options
        training.train(self.task, self.data, log_dir, self.validation, **self.options | options)
        return load(log_dir)


def run_length(wanted_samples: float, epoch_samples: int, min_epochs: int) -> dict[str, Any]:
    """Small data sets end when they have been seen often enough, and large ones when the time is up."""
    epochs = max(math.ceil(wanted_samples / epoch_samples), min_epochs)
    return {"epochs": epochs, "epoch_samples": epoch_samples, "max_minutes": DEFAULT_MINUTES}
