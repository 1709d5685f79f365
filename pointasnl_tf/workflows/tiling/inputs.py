"""The files that `input` names: one, a folder, a pattern, or a list."""

import dataclasses
import glob
import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pointasnl_tf import clouds
from pointasnl_tf.clouds.formats import READABLE
from pointasnl_tf.errors import InputError
from pointasnl_tf.workflows.folder_layout import Folder

_LIST_SUFFIXES = (".txt", ".lst", ".list")
_PEEKED_BYTES = 8192


@dataclasses.dataclass(frozen=True)
class Inputs:
    """Outputs are named after each file's path below the `folder`'s root. A lone file that was named `is_one`."""

    folder: Folder
    is_one: bool

    @classmethod
    def find(cls, input: str | os.PathLike | Sequence[str | os.PathLike], reading: Mapping[str, Any]) -> Self:
        if not isinstance(input, str | os.PathLike):
            return cls._listed(list(map(Path, input)), reading)
        path = Path(input)
        if not os.path.lexists(path) and _is_pattern(str(path)):
            root = Path(*itertools.takewhile(lambda part: not _is_pattern(part), path.parts))
            if not (matches := sorted(map(Path, glob.glob(str(path), recursive=True)))):  # noqa: PTH207
                raise InputError(f"No file matches {path}.")
            return cls._listed([each for each in matches if each.suffix.lower() in READABLE], reading, root)
        if _is_list(path):
            lines = os.fsdecode(path.read_bytes()).removeprefix("\ufeff").splitlines()
            return cls._listed([_beside(path, line.strip()) for line in lines if line.strip()], reading)
        return cls(Folder.find(path, reading), is_one=not path.is_dir())

    @classmethod
    def _listed(cls, named: Sequence[Path], reading: Mapping[str, Any], root: Path | None = None) -> Self:
        """A file that is missing stays in the list, to fail in its turn."""
        found = (clouds.Files.find(path, **reading).paths if path.is_dir() else [path] for path in named)
        paths = list({os.path.realpath(path): path for path in itertools.chain(*found)}.values())
        if not paths:
            raise InputError(f"`input` names no point cloud; these are supported: {', '.join(READABLE)}")
        if root is None:
            paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - a link keeps its own name.
            root = Path(os.path.commonpath([path.parent for path in paths]))
        return cls(Folder(root, clouds.Files(sorted(paths), dict(reading))), is_one=False)

    def absolute(self) -> Self:
        files = dataclasses.replace(self.folder.files, paths=[path.absolute() for path in self.folder.files.paths])
        return dataclasses.replace(self, folder=Folder(self.folder.root.absolute(), files))

    def without_outputs(self, output: Path, needs_labels: bool) -> clouds.Files:
        """The files, less the outputs of an earlier call."""
        paths, root, real_output = self.folder.files.paths, self.folder.root, output.resolve()
        if not self.is_one and root.resolve() == real_output:
            raise InputError(f"{output}: this is the input folder, whose files are never overwritten; choose another.")
        if not self.is_one and real_output.is_relative_to(root.resolve()):
            paths = [path for path in paths if not (path.parent.resolve() / path.name).is_relative_to(real_output)]
        if not paths:
            raise InputError(f"{root}: all of its clouds lie in the output, {output}.")
        options = dict(self.folder.files.options)
        if not needs_labels:
            options.pop("label_suffix", None)
        return clouds.Files(paths, options)


def _is_pattern(text: str) -> bool:
    return glob.escape(text) != text


def _is_list(path: Path) -> bool:
    """Whether it is a text file whose lines name clouds."""
    if path.suffix.lower() not in _LIST_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        lines = [os.fsdecode(line).strip().lower() for line in file.readlines(_PEEKED_BYTES)]
    return any(lines) and all(line.endswith(READABLE) for line in lines if line)


def _beside(listing: Path, name: str) -> Path:
    """A relative name counts from the current folder, as `find` writes it, or else from the list's."""
    return listing.parent / name if not Path(name).exists() and (listing.parent / name).exists() else Path(name)
