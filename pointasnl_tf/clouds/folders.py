"""The clouds in a folder."""

import collections
import dataclasses
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.companions import KITTI_SUFFIX
from pointasnl_tf.clouds.formats import READABLE
from pointasnl_tf.clouds.reading import read
from pointasnl_tf.errors import InputError

logger = logging.getLogger(__name__)

_MAX_NAMED = 10
_NOTES = (
    "readme",
    "license",
    "licence",
    "copying",
    "requirements",
    "classes",
    "class_names",
    "calib",
    "poses",
    "times",
)


def find_files(path: str | os.PathLike[str], label_suffix: str | None = None) -> list[Path]:
    """Lists the clouds at any depth below a folder, in order of name.

    A file counts once, however many links lead to it. Hidden files, companion files of labels and notes such as
    README.txt are passed over. A warning names whatever else is left out.

    Args:
        path: A folder, or one file.
        label_suffix: How the names of companion files of labels end.
    """
    path = Path(path)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise FileNotFoundError(f"{path}: no such file or folder")
    files, repeats = _walk(path)
    files = [file for file in files if not _is_note_or_labels(file, label_suffix)]
    unsupported: dict[str, list[Path]] = {}
    for file in files:
        if file.suffix.lower() not in READABLE:
            unsupported.setdefault(file.suffix.lower(), []).append(file)
    for others in unsupported.values():
        warn_left_out(others, "in a format that is not supported")
    warn_left_out(repeats, "links to what is counted already")
    if not (files := [file for file in files if file.suffix.lower() in READABLE]):
        raise InputError(f"{path}: it holds no point cloud; these are supported: {', '.join(READABLE)}")
    return sorted(files)


def warn_left_out(paths: Sequence[Path | str], reason: str) -> None:
    if paths:
        more = f" and {len(paths) - _MAX_NAMED:,} more" if len(paths) > _MAX_NAMED else ""
        logger.warning("Left out, %s: %s%s", reason, ", ".join(map(str, paths[:_MAX_NAMED])), more)


def _walk(root: Path) -> tuple[list[Path], list[Path]]:
    """The files below a folder, and the links that only repeat something. Links are followed last."""
    files, repeats, seen = [], [], set()
    pending = collections.deque([root])
    while pending:
        path = pending.pop()
        if (real := os.path.realpath(path)) in seen or (path != root and root.resolve().is_relative_to(real)):
            repeats.append(path)
        elif path.is_dir():
            for child in sorted(path.iterdir()):
                if not child.name.startswith((".", "__MACOSX")):
                    (pending.appendleft if child.is_symlink() else pending.append)(child)
        else:
            files.append(path)
        seen.add(real)
    return files, repeats


def _is_note_or_labels(path: Path, label_suffix: str | None) -> bool:
    is_note = path.suffix.lower() in ("", ".txt", ".md") and path.stem.lower() in _NOTES
    return is_note or path.name.endswith(label_suffix or KITTI_SUFFIX)


@dataclasses.dataclass(frozen=True)
class Files(Sequence[PointCloud]):
    """Clouds that are read each time they are asked for, so that together they may exceed memory.

    Attributes:
        paths: The files.
        options: Keyword arguments for `read`.
    """

    paths: Sequence[Path]
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def find(cls, path: str | os.PathLike[str], **options: Any) -> Self:
        return cls(find_files(path, options.get("label_suffix")), options)

    def select(self, indices: Iterable[int]) -> Self:
        return dataclasses.replace(self, paths=[self.paths[index] for index in indices])

    def without(self, others: Files) -> Self:
        taken = {path.resolve() for path in others.paths}
        return self.select(index for index, path in enumerate(self.paths) if path.resolve() not in taken)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.select(range(len(self))[index])
        return read(self.paths[index], **self.options)
