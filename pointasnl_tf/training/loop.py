"""The loop of a training run: steps, validation and checkpoints."""

import dataclasses
import math
import time
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.training.budget import Budget
from pointasnl_tf.training.distribution import Workers
from pointasnl_tf.training.interrupts import Interrupts
from pointasnl_tf.training.progress import progress_bar
from pointasnl_tf.training.run_folder import RunFolder
from pointasnl_tf.training.schedules import CosineDecay, MomentumScheduler

_ENDLESS = 2**50
_WEIGHTS_PER_STEP = 200_000  # Saving takes about as long as a tenth of a step for each this many weights.


@dataclasses.dataclass
class _Progress:
    """The part of a run's state that is not in the task's variables."""

    step: int = 0
    seconds: float = 0.0
    best: float = -1.0
    last_step: int = 0  # As last planned, for the `length` below.
    length: list = dataclasses.field(default_factory=list)  # [epochs, max_minutes]
    running: dict[str, float] = dataclasses.field(default_factory=dict)  # The training scores of this epoch so far.
    history: list[dict[str, float]] = dataclasses.field(default_factory=list)

    @property
    def scored_step(self) -> int:
        return int(self.history[-1]["step"]) if self.history else 0


class Loop:
    """Call `restore`, `plan` and `run`, in that order, while holding `folder.lock`."""

    def __init__(
        self,
        task: keras.Model,
        path: Path,
        validation: Sequence | None,
        validate_every: int,
        checkpoint_minutes: float,
        snapshot_gap: int | None = None,
    ) -> None:
        self.task = task
        self.validation = validation or None
        self.validate_every = validate_every
        self.checkpoint_seconds = 60 * checkpoint_minutes
        self.snapshot_gap = snapshot_gap
        self.workers = Workers(task.distribute_strategy)
        self.folder = RunFolder(path, self.workers.is_chief)
        self.interrupts = Interrupts()
        self.took_steps = False
        self.started = self.saved_at = time.monotonic()

    def restore(self) -> None:
        with self.workers.strategy.scope():
            if not self.task.compiled:
                self.task.compile()
            if not self.task.optimizer.built:
                self.task.optimizer.build(self.task.trainable_variables)
            self.task.optimizer.iterations.assign(0)
            self.progress = _Progress(**self.folder.restore(self.task))
        self.started -= self.progress.seconds
        self.saved_step = self.progress.step
        if self.workers.sum(np.array([self.progress.step]))[0] != self.workers.count * self.progress.step:
            raise InputError(f"The workers see different runs in {self.folder.path}: it must be a shared folder.")

    def plan(self, epoch_samples: int, epochs: int | None, max_minutes: float | None) -> None:
        self.steps_per_epoch = math.ceil(epoch_samples / self.task.recipe.batch_size)
        self.planned_steps = epochs * self.steps_per_epoch if epochs else _ENDLESS
        self.budget = Budget(60 * max_minutes, self.steps_per_epoch) if max_minutes else None
        is_planned = self.progress.length == [epochs, max_minutes]
        self.progress.length = [epochs, max_minutes]
        self._end_at(self.progress.last_step if is_planned else self.planned_steps)

    def run(self, batches: tf.data.Dataset) -> None:
        progress = self.progress
        if progress.step:
            self.folder.log(f"Resuming from step {progress.step:,} of {self.folder.latest}.")
        elif not self.validation:
            self.folder.log("There is no validation data, so best_model.keras will be the last epoch.")
        self.task.make_train_function()
        self.momentum = MomentumScheduler(self.task.schedule)
        self.momentum.set_model(self.task)
        iterator = iter(batches)
        with self.interrupts:
            if progress.step:
                self._synchronize(may_end=False)
            while progress.scored_step < max(self.progress.last_step, progress.step):
                self._train_epoch(iterator)
                self._end_epoch()
                self._synchronize(may_end=False)
        self.folder.record(steps=progress.step, minutes=round(progress.seconds / 60, 2))
        self.folder.draw(progress.history, self.task.monitor)
        self.folder.log(f"Trained {progress.step:,} steps in {progress.seconds / 60:.1f} min: {self.folder.best}")

    def _train_epoch(self, iterator: tf.data.Iterator) -> None:
        progress, epoch = self.progress, self.progress.scored_step // self.steps_per_epoch
        first, end = epoch * self.steps_per_epoch, (epoch + 1) * self.steps_per_epoch
        title = f"epoch {epoch + 1}/{math.ceil(self.progress.last_step / self.steps_per_epoch)}"
        position = {"initial": progress.step - first, "total": min(end, self.progress.last_step) - first}
        with progress_bar(None, title if not self.budget else f"epoch {epoch + 1}", "step", **position) as bar:
            while progress.step < min(end, self.progress.last_step):
                logs = self._step(iterator)
                bar.set_postfix({name: logs[name] for name in ("loss", "accuracy") if name in logs}, refresh=False)
                bar.update()
                if progress.step % 50 == 0:
                    rate = float(tf.convert_to_tensor(self.task.optimizer.learning_rate))
                    self.folder.log_scalars("train", progress.step, {"running_loss": logs["loss"], "rate": rate})
                self._synchronize()

    def _step(self, iterator: tf.data.Iterator) -> dict[str, float]:
        began = time.monotonic()
        if self.task.schedule:
            self.momentum.on_train_batch_begin(self.progress.step)
        try:
            logs = {name: float(value) for name, value in self.task.train_function(iterator).items()}
        except tf.errors.InvalidArgumentError as error:
            if "finite" not in error.message:
                raise
            raise self._diverged("A point's position") from error
        if not math.isfinite(logs["loss"]):
            raise self._diverged("The loss")
        self.progress.step += 1
        self.progress.running, self.took_steps = logs, True
        if self.budget:
            self.budget.record_step(time.monotonic() - began)
        return logs

    def _synchronize(self, may_end: bool = True) -> None:
        """Settles, for all workers alike, when the run ends and whether to save or stop now."""
        now, step = time.monotonic(), self.progress.step
        affordable = self.budget.last_step(step, now - self.started) if self.budget else None
        last_step = self.progress.last_step
        if affordable is not None and step < last_step:
            last_step = affordable if may_end else max(affordable, step + 1)  # Only a last epoch is sure to be saved.
        decided_by_chief = np.array([last_step, now - self.saved_at >= self.checkpoint_seconds]) * self.workers.is_chief
        last_step, save, stop = self.workers.sum(np.append(decided_by_chief, self.interrupts.requested))
        if last_step != self.progress.last_step:
            self._end_at(min(int(last_step), self.planned_steps))
        if save or stop:
            self._save()
        if stop:
            raise self._stopped()

    def _end_at(self, last_step: int) -> None:
        self.progress.last_step = last_step
        if isinstance(self.task.schedule, CosineDecay):
            self.task.schedule.start.assign(0)
            self.task.schedule.steps.assign(last_step)
        elif self.task.schedule and self.planned_steps != _ENDLESS:
            self.task.schedule.steps.assign(self.task.schedule.initial_steps * (last_step / self.planned_steps))

    def _end_epoch(self) -> None:
        began, progress = time.monotonic(), self.progress
        self._check_weights()
        epoch = math.ceil(progress.step / self.steps_per_epoch)
        scores = dict(progress.running)
        if self.took_steps:  # Then the metrics know better: with several replicas the running scores are only means.
            scores = {name: float(value) for name, value in self.task.get_metrics_result().items()}
            self.task.reset_metrics()
        self.folder.log_scalars("train", progress.step, scores)
        is_best, is_last = not self.validation, progress.step >= progress.last_step
        if self.validation and (epoch % self.validate_every == 0 or is_last):
            validated = self._validate(self.validation)
            self.folder.log_scalars("validation", progress.step, validated)
            scores |= {f"val_{name}": value for name, value in validated.items()}
            if self._is_first_to_compete():
                progress.best = 0.0
            is_best = validated[self.task.monitor] >= progress.best
            progress.best = max(progress.best, validated[self.task.monitor])
        progress.history.append({"epoch": epoch, "step": progress.step} | scores)
        progress.seconds = time.monotonic() - self.started
        if self.snapshot_gap and epoch % self.snapshot_gap == 0:
            self.folder.keep(self.task, epoch)
        is_worth_saving = progress.step - self.saved_step >= self.task.count_params() // _WEIGHTS_PER_STEP
        if is_worth_saving or is_last or (is_best and self.validation):
            self._save(is_best)
        shown = dict.fromkeys(("loss", "accuracy", "val_accuracy", "val_mean_iou", f"val_{self.task.monitor}"))
        line = ", ".join(f"{name} {scores[name]:.4f}" for name in shown if name in scores)
        mark = ", the best so far" if is_best and self.validation else ""
        self.folder.log(f"epoch {epoch} ({progress.seconds / 60:.1f} min): {line}{mark}")
        if epoch % 10 == 0:
            self.folder.draw(progress.history, self.task.monitor)
        if self.budget:
            self.budget.epoch_end_seconds = max(time.monotonic() - began, 0.8 * self.budget.epoch_end_seconds)

    def _is_first_to_compete(self) -> bool:
        """At a high rate scores swing widely, and a lucky early epoch would beat better models."""
        first_step, progress = self.task.recipe.best_after * self.progress.last_step, self.progress
        validated = [row["step"] for row in progress.history if f"val_{self.task.monitor}" in row]
        return max(validated, default=0) < first_step <= progress.step

    def _validate(self, data: Sequence) -> dict[str, float]:
        try:
            with self.interrupts.immediate(self.workers.count == 1):
                scores = self.task.score(self.workers.share(data))
        except KeyboardInterrupt:
            self._save()
            raise self._stopped() from None
        scores = self.workers.pool(scores)
        if scores.missing_classes and self.progress.best < 0:
            self.folder.log(f"Not in the validation data, and so not scored: {', '.join(scores.missing_classes)}.")
        return scores.summary()

    def _save(self, is_best: bool = False) -> None:
        self._check_weights()
        self.progress.seconds = time.monotonic() - self.started
        self.task.provenance.progress = dataclasses.asdict(self.progress)
        self.folder.save(self.task, is_best)
        self.saved_at, self.saved_step = time.monotonic(), self.progress.step

    def _check_weights(self) -> None:
        if not all(np.isfinite(weight.numpy()).all() for weight in self.task.network.weights):
            raise self._diverged("A weight")

    def _diverged(self, what: str) -> FloatingPointError:
        kept = f"{self.folder.latest} holds the last good state. " if self.folder.latest.exists() else ""
        return FloatingPointError(
            f"{what} turned non-finite after step {self.progress.step:,}. {kept}"
            "Check the data for huge values, or train with a lower learning_rate."
        )

    def _stopped(self) -> KeyboardInterrupt:
        self.folder.log(f"Stopped and saved at step {self.progress.step:,}. Run the same again to resume.")
        return KeyboardInterrupt()
