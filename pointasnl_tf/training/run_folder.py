"""The folder that a training run writes, and resumes from."""

import contextlib
import importlib
import json
import logging
import platform
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import keras
import tensorflow as tf

from pointasnl_tf.clouds import atomic_path
from pointasnl_tf.errors import InputError
from pointasnl_tf.training.reports import write_curves, write_json

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


class RunFolder:
    """Holds latest_model.keras, best_model.keras, run.json, train.log, curves.png and TensorBoard's events.

    latest_model.keras alone carries the run's whole state, so that one rename makes a checkpoint.
    Only the chief of several workers writes: for the others, the writing methods do nothing.
    """

    def __init__(self, path: Path, is_chief: bool = True) -> None:
        self.path = path
        self.is_chief = is_chief
        self.latest = path / "latest_model.keras"
        self.best = path / "best_model.keras"
        self._record_path = path / "run.json"
        self._record: dict[str, Any] = {}
        self._writers: dict[str, tf.summary.SummaryWriter] = {}

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Takes the folder for a run, unless another has it."""
        with contextlib.ExitStack() as stack:
            if self.is_chief:
                self.path.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(filelock.FileLock(self.path / ".lock", blocking=False))
                except filelock.Timeout:
                    raise OSError(f"{self.path} is in use by another run. Stop it, or use another `log_dir`.") from None
                for leftover in self.path.glob(".partial-*.keras"):  # Of a run that was killed while it saved.
                    leftover.unlink()
                for name in ("train", "validation"):
                    self._writers[name] = tf.summary.create_file_writer(str(self.path / "tensorboard" / name))
                    stack.callback(self._writers[name].close)
            yield

    def begin(self, data: dict[str, Any], settings: dict[str, Any], length: dict[str, Any]) -> None:
        """Records a run, unless the folder holds one with other `data` or `settings`. `length` may differ."""
        data, settings = json.loads(json.dumps([data, settings]))
        if stored := self.stored_record():
            if any(_differences(stored["settings"], data)):
                raise InputError(f"{self.path} holds a run, but the data has changed since. Use another `log_dir`.")
            self.refuse(list(_differences(stored["settings"], settings)))
            settings = stored["settings"] | settings
        versions = {name: importlib.import_module(name).__version__ for name in _LIBRARIES}
        versions["python"] = platform.python_version()
        began_with = stored["began_with"] if stored else versions["pointasnl_tf"]
        self.record(
            format_version=FORMAT_VERSION,
            settings=settings | data,
            length=length,
            versions=versions,
            began_with=began_with,
        )

    def refuse(self, conflicts: list[str]) -> None:
        if conflicts:
            raise InputError(
                f"{self.path} holds a run with other settings: {'; '.join(conflicts)}. "
                "Repeat its settings to resume it, or use another `log_dir`."
            )

    def record(self, **entries: Any) -> None:
        """Adds to run.json."""
        self._record |= entries
        if self.is_chief:
            write_json(self._record_path, self._record)

    def restore(self, task: keras.Model) -> dict[str, Any]:
        """Loads the latest weights and optimiser state, if there are any, and returns the progress saved with them."""
        if not self.latest.exists():
            return {}
        try:
            with zipfile.ZipFile(self.latest) as archive:
                progress = json.loads(archive.read("config.json"))["config"]["provenance"]["progress"]
            task.load_weights(self.latest)
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{self.latest} cannot be loaded, so the run cannot resume: {cause}") from error
        return progress

    def save(self, task: keras.Model, is_best: bool = False) -> None:
        if not self.is_chief:
            return
        # The best comes first: a run killed between the two repeats the epoch, and finds it best again.
        first = self.best if is_best else self.latest
        try:
            task.save(first)
            if is_best:
                with atomic_path(self.latest) as temporary:
                    shutil.copyfile(self.best, temporary)
        except OSError as error:
            raise OSError(f"Cannot save {first}: {error.strerror or error}. The last checkpoint is intact.") from error

    def keep(self, task: keras.Model, epoch: int) -> None:
        """Saves an epoch's model under a name of its own."""
        if self.is_chief:
            task.save(self.path / f"epoch_{epoch}.keras")

    def log(self, line: str) -> None:
        if self.is_chief:
            logger.info("%s", line)
            with (self.path / "train.log").open("a", encoding="utf-8") as file:
                print(line, file=file)

    def log_scalars(self, split: str, step: int, values: dict[str, float]) -> None:
        if self.is_chief:
            with self._writers[split].as_default(step):
                for name, value in values.items():
                    tf.summary.scalar(name, value)
            self._writers[split].flush()

    def draw(self, history: list[dict[str, float]], score: str) -> None:
        if self.is_chief:
            write_curves(history, score, self.path / "curves.png")

    def stored_record(self) -> dict[str, Any] | None:
        """run.json, if the folder holds a run."""
        if not (self.latest.exists() or self.best.exists()):
            return None
        try:
            record = json.loads(self._record_path.read_text(encoding="utf-8"))
        except FileNotFoundError, ValueError:
            raise InputError(f"{self.path} holds a model but no readable run.json. Use another `log_dir`.") from None
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{self.path} was written by a newer pointasnl-tf. Upgrade to resume it.")
        return record


_LIBRARIES = ("pointasnl_tf", "tensorflow", "keras", "numpy")


def _differences(before: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    """Compares the settings that both know, so that a later version's new settings do not lock a run out."""
    for name in filter(before.__contains__, now):
        if isinstance(before[name], dict) and isinstance(now[name], dict):
            yield from _differences(before[name], now[name])
        elif all(isinstance(each, list) for each in (before[name], now[name])) and len(before[name]) == len(now[name]):
            for was, is_now in zip(before[name], now[name], strict=True):
                yield from _differences({name: was}, {name: is_now})
        elif before[name] != now[name] and name not in ("name", "shared_object_id"):  # Keras numbers these.
            was, is_now = ("left out" if value is None else value for value in (before[name], now[name]))
            yield f"{name} was {was} and is now {is_now}"
