"""The clouds in a folder."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.formats import READABLE
from pointasnl_tf.clouds.reading import read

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
    """`path` itself if it is a file, or else every cloud at any depth below it, in order of name.

    Hidden files, companion files of labels and notes such as README.txt are left out.
    """
    path = Path(path)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise FileNotFoundError(f"{path}: no such file or folder")
    files = []
    for parent, folders, names in os.walk(path, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files += [Path(parent, name) for name in names if _is_cloud(Path(name), label_suffix)]
    if not files:
        raise ValueError(f"{path}: it holds no point cloud; these are supported: {', '.join(READABLE)}")
    return sorted(files)


def _is_cloud(name: Path, label_suffix: str | None) -> bool:
    is_note = name.suffix.lower() == ".txt" and name.stem.lower() in _NOTES
    is_labels = bool(label_suffix and name.name.endswith(label_suffix))
    return name.suffix.lower() in READABLE and not (name.name.startswith(".") or is_note or is_labels)


@dataclasses.dataclass(frozen=True)
class Files(Sequence[PointCloud]):
    """Clouds that are read each time they are asked for, so that together they may exceed memory.

    Attributes:
        paths: their files.
        options: for `read`.
    """

    paths: Sequence[Path]
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def find(cls, path: str | os.PathLike[str], **options: Any) -> Self:
        return cls(find_files(path, options.get("label_suffix")), options)

    def select(self, indices: Iterable[int]) -> Self:
        return dataclasses.replace(self, paths=[self.paths[index] for index in indices])

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.select(range(len(self))[index])
        return read(self.paths[index], **self.options)
