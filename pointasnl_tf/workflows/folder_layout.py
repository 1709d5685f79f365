"""The files of a data folder, and what its subfolders mean: splits, and the classes of shapes."""

import dataclasses
import functools
import logging
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pointasnl_tf import clouds, tasks, training
from pointasnl_tf.clouds.folders import warn_left_out
from pointasnl_tf.errors import InputError, NoLabelsError, NoPointsError
from pointasnl_tf.workflows.config import LayoutSettings

logger = logging.getLogger(__name__)


_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "validation")


@dataclasses.dataclass(frozen=True)
class Folder:
    """The clouds below a folder. Subfolders called train, val or test, at any depth, are splits.

    A folder called train is a class instead where it stands among classes, and beside no other split.
    """

    root: Path
    files: clouds.Files

    @classmethod
    def find(cls, path: str | os.PathLike, reading: Mapping[str, Any]) -> Self:
        return cls(Path(path) if Path(path).is_dir() else Path(path).parent, clouds.Files.find(path, **reading))

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def named(self, names: Collection[str]) -> clouds.Files:
        names = set(names)
        return self.files.select(index for index, path in enumerate(self.files.paths) if self.name(path) in names)

    def split_of(self, path: Path) -> str:
        return next((_SPLITS[folder.name.lower()] for folder in self._folders(path) if self._is_split(folder)), "train")

    def class_of(self, path: Path) -> str | None:
        return next(iter(self._named_folders(path)[self._num_wrappers :]), None)

    def classes_of(self, files: clouds.Files) -> list[str]:
        for path in files.paths:
            if self.class_of(path) is None:
                raise InputError(f"{path} has no class: it must lie in a subfolder of {self.root} with its name.")
        return [str(self.class_of(path)) for path in files.paths]

    def split(self, name: str) -> clouds.Files:
        return self.files.select(index for index, path in enumerate(self.files.paths) if self.split_of(path) == name)

    def training_files(self) -> clouds.Files:
        if not (files := self.split("train")):
            raise InputError(f"{self.root}: all of its clouds lie in folders for validation or testing.")
        if tests := self.split("test"):
            logger.info("%s files in test folders are left for evaluation.", f"{len(tests):,}")
        return files

    @functools.cached_property
    def _num_wrappers(self) -> int:
        """Folders that hold everything, as one from an archive does, name no class unless nothing else can."""
        chains = [self._named_folders(path) for path in self.files.paths]
        num_shared = len(Path(os.path.commonpath([Path(*chain) for chain in chains])).parts) if all(chains) else 0
        return min(num_shared, max(map(len, chains)) - 1)

    @functools.cached_property
    def _children(self) -> dict[Path, set[str]]:
        children: dict[Path, set[str]] = {}
        for folder in {folder for path in self.files.paths for folder in self._folders(path)}:
            children.setdefault(folder.parent, set()).add(folder.name.lower())
        return children

    def _is_split(self, folder: Path) -> bool:
        others = self._children[folder.parent] - {folder.name.lower()}
        is_class = _SPLITS.get(folder.name.lower()) == "train" and others and others.isdisjoint(_SPLITS)
        return folder.name.lower() in _SPLITS and not is_class

    def _named_folders(self, path: Path) -> list[str]:
        return [folder.name for folder in self._folders(path) if not self._is_split(folder)]

    def _folders(self, path: Path) -> list[Path]:
        return list(reversed(path.relative_to(self.root).parents))[1:]


def reading_options(config: LayoutSettings, task: tasks.Task | None = None) -> dict[str, Any]:
    """For `clouds.read`: as the settings say, and otherwise as the task's training files were read.

    The training files' unit is not among them, since it yields to a unit that a file states.
    """
    names = [name for name in ("label_field", "label_suffix", "columns", "up") if hasattr(config, name)]
    stored = {name: value for name in names if task and (value := getattr(task.provenance, name))}
    return stored | config.values(*names, "unit")


def each_usable[T](
    files: clouds.Files, inspect: Callable[[clouds.PointCloud], T], is_quiet: bool = False
) -> Iterator[T]:
    """`inspect` of each cloud. Those without points or labels are named and left out, unless that is all of them."""
    left_out: dict[Path, InputError] = {}
    for index in training.progress_bar(range(len(files)), "reading", "file"):
        try:
            result = inspect(files[index])
        except (NoLabelsError, NoPointsError) as error:
            left_out[files.paths[index]] = error
        else:
            yield result
    if not is_quiet and left_out and len(left_out) == len(files):
        raise left_out[files.paths[0]]
    for kind, reason in () if is_quiet else ((NoPointsError, "with no points"), (NoLabelsError, "with no labels")):
        warn_left_out([path for path, error in left_out.items() if isinstance(error, kind)], reason)


def read_usable[T](
    files: clouds.Files, inspect: Callable[[clouds.PointCloud], T], is_quiet: bool = False
) -> dict[Any, T]:
    """`each_usable`, by path."""
    return dict(each_usable(files, lambda cloud: (cloud.path, inspect(cloud)), is_quiet))
