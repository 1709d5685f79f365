"""What the subfolders of a data folder mean: splits, and the classes of shapes."""

import dataclasses
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pointasnl_tf import clouds
from pointasnl_tf.tasks.task import Task

READING_OPTIONS = ("label_field", "columns", "label_suffix", "unit")
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "validation")


@dataclasses.dataclass(frozen=True)
class Folder:
    """The clouds below a folder. Subfolders called train, val or test, at any depth, are splits."""

    root: Path
    files: clouds.Files

    @classmethod
    def find(cls, path: str | os.PathLike, reading: Mapping[str, Any]) -> Self:
        files = clouds.Files.find(path, **{name: value for name, value in reading.items() if value is not None})
        return cls(Path(path) if Path(path).is_dir() else Path(path).parent, files)

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def split_of(self, path: Path) -> str:
        return next((_SPLITS[part.lower()] for part in self._folders(path) if part.lower() in _SPLITS), "train")

    def class_of(self, path: Path) -> str | None:
        return next(iter(self._named_folders(path)[self._num_wrappers :]), None)

    def split(self, name: str) -> clouds.Files:
        return self.files.select(index for index, path in enumerate(self.files.paths) if self.split_of(path) == name)

    def training_files(self) -> clouds.Files:
        if not (files := self.split("train")):
            raise ValueError(f"{self.root}: all of its clouds lie in folders for validation or testing.")
        if tests := self.split("test"):
            print(f"{len(tests):,} files in test folders are left for `evaluate`.")
        return files

    @functools.cached_property
    def _num_wrappers(self) -> int:
        """Folders that hold everything, as one from an archive does, name no class unless nothing else can."""
        chains = [self._named_folders(path) for path in self.files.paths]
        num_shared = len(Path(os.path.commonpath([Path(*chain) for chain in chains])).parts) if all(chains) else 0
        return min(num_shared, max(map(len, chains)) - 1)

    def _named_folders(self, path: Path) -> list[str]:
        return [part for part in self._folders(path) if part.lower() not in _SPLITS]

    def _folders(self, path: Path) -> tuple[str, ...]:
        return path.relative_to(self.root).parts[:-1]


def without(files: clouds.Files, held: clouds.Files) -> clouds.Files:
    """Validation files may lie within the training folder, but are not trained on."""
    taken = {path.resolve() for path in held.paths}
    files = files.select(index for index, path in enumerate(files.paths) if path.resolve() not in taken)
    if not files:
        raise ValueError("--val_data holds every file of --data, which leaves nothing to train on.")
    return files


def reading_options(task: Task, given: Mapping[str, Any]) -> dict[str, Any]:
    """How to read files for a task: as `given`, and otherwise as its training files were read.

    The training files' unit is not among them, since it yields to a unit that a file states.
    """
    if unknown := given.keys() - READING_OPTIONS:
        raise TypeError(f"unexpected argument {min(unknown)!r}")
    stored = {name: task.provenance.settings.get(name) for name in READING_OPTIONS if name != "unit"}
    return stored | {name: value for name, value in given.items() if value is not None}
