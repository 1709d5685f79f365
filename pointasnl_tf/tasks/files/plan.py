"""A training run that is ready to start."""

import dataclasses
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pointasnl_tf import training
from pointasnl_tf.tasks.loading import load
from pointasnl_tf.tasks.scene_segmenter import SceneSegmenter
from pointasnl_tf.tasks.task import Task
from pointasnl_tf.training.run_folder import RunFolder

DEFAULT_MINUTES = 29.0  # With starting up, under half an hour.


@dataclasses.dataclass
class TrainingPlan:
    """A new task, its data, and the arguments for `training.train` that suit them."""

    task: Task
    data: Sequence
    validation: Sequence | None = None
    options: dict[str, Any] = dataclasses.field(default_factory=dict)

    def run(self, log_dir: str | os.PathLike, **options: Any) -> Task:
        """Trains, and returns the best model. `epochs` or `max_minutes` replaces the default length."""
        self.for_folder(log_dir).train(log_dir, **options)
        return load(log_dir)

    def for_folder(self, log_dir: str | os.PathLike) -> Self:
        """This plan, or its data with the task and length of a run in `log_dir` that another version began.

        Defaults change between versions, and a run must end with those that it started with.
        """
        folder = RunFolder(Path(log_dir))
        if not (record := folder.record_of_another_version()):
            return self
        print(f"Version {record['began_with']} began the run in {log_dir}, which keeps its own network and settings.")
        with self.task.distribute_strategy.scope():
            task = load(folder.latest)
        if isinstance(task, SceneSegmenter) and isinstance(self.task, SceneSegmenter):
            task.scratch_dir = self.task.scratch_dir
        stored = record["settings"]
        options = {"epoch_samples": stored["epoch_samples"], "settings": stored} | record["length"]
        return dataclasses.replace(self, task=task, options=self.options | options)

    def train(self, log_dir: str | os.PathLike, **options: Any) -> None:
        if options.keys() & {"epochs", "max_minutes"}:
            options = {"epochs": None, "max_minutes": None} | options
        training.train(self.task, self.data, log_dir, self.validation, **self.options | options)


def run_length(wanted_samples: float, epoch_samples: int, min_epochs: int) -> dict[str, Any]:
    """Small data sets end when they have been seen often enough, and large ones when the time is up."""
    epochs = max(math.ceil(wanted_samples / epoch_samples), min_epochs)
    return {"epochs": epochs, "epoch_samples": epoch_samples, "max_minutes": DEFAULT_MINUTES}
