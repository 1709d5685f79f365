"""What an output folder remembers of each file: where it came from, and that a prediction wrote it."""

import dataclasses
import hashlib
import json
import os
import zipfile
from pathlib import Path
from typing import Any, Self

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.errors import InputError
from pointasnl_tf.workflows.reporting.raster import Raster
from pointasnl_tf.workflows.reporting.summary import Summary

FORMAT_VERSION = 1
HIDDEN_FOLDER = ".pointasnl"


@dataclasses.dataclass(frozen=True)
class Content:
    """A file's hash, and its size and times, which save reading it while they stay the same."""

    hash: str
    stamp: list[int]

    @classmethod
    def of(cls, path: Path, is_to_be_renamed: bool = False) -> Self:
        stamp = _stamp(path)  # First, so that a change while it is read shows later.
        return cls(_hash(path), stamp[:-1] if is_to_be_renamed else stamp)

    def is_in(self, path: Path) -> bool:
        stamp = _stamp(path)
        return stamp[: len(self.stamp)] == self.stamp or (stamp[0] == self.stamp[0] and _hash(path) == self.hash)


@dataclasses.dataclass(frozen=True)
class Record:
    """Of one output. It is written before the output takes its name, so a kill leaves none without one.

    Attributes:
        settings: A hash of the model, the options and the neighbours.
        replaced: The hash of the earlier output, which is still there if the kill came in between.
    """

    settings: str
    input: Content
    output: Content
    replaced: str | None
    summary: Summary


@dataclasses.dataclass(frozen=True)
class Records:
    """Those of the outputs in a `folder`."""

    folder: Path

    def finished(self, input: Path, output: Path, settings: str) -> Summary | None:
        """The summary of an output that needs no work. One that is not ours to replace is refused."""
        if not output.resolve().exists():  # `new/../out` exists only once `new` has been made.
            return None
        record = self._read(output)
        if not (record and record.output.is_in(output.resolve())):
            self.replaceable_hash(output)
            return None
        return record.summary if record.settings == settings and input.is_file() and record.input.is_in(input) else None

    def replaceable_hash(self, output: Path) -> str | None:
        """The hash of the prediction that is there, or None if there is no file. Any other file is refused."""
        if not output.resolve().exists():
            return None
        record = self._read(output)
        if not record or (found := _hash(output.resolve())) not in (record.output.hash, record.replaced):
            raise InputError(
                f"{output} exists, and is no prediction or has been changed since, so it is not overwritten. "
                "Move it away, or choose another `output`."
            )
        return found

    def write(self, output: Path, record: Record, raster: Raster) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION} | dataclasses.asdict(record))
        with clouds.atomic_path(self.path(output)) as temporary:
            np.savez_compressed(temporary, record=np.bytes_(text), allow_pickle=False, **raster.to_arrays())

    def raster(self, output: Path) -> Raster:
        with np.load(self.path(output)) as arrays:
            return Raster.from_arrays({name: arrays[name] for name in arrays if name != "record"})

    def _read(self, output: Path) -> Record | None:
        try:
            with np.load(self.path(output)) as arrays:
                stored: dict[str, Any] = json.loads(arrays["record"].item())
        except FileNotFoundError, EOFError, ValueError, KeyError, zipfile.BadZipFile:
            return None
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{output} was written by a newer pointasnl-tf. Upgrade, or choose another `output`.")
        contents = (Content(**stored[name]) for name in ("input", "output"))
        return Record(
            stored["settings"], next(contents), next(contents), stored["replaced"], Summary(**stored["summary"])
        )

    def path(self, output: Path) -> Path:
        name = os.fsencode(output.relative_to(self.folder).as_posix())
        return self.folder.resolve() / HIDDEN_FOLDER / f"{hashlib.sha256(name).hexdigest()[:32]}.npz"


def _stamp(path: Path) -> list[int]:
    """The last entry, the time of any change, also moves when a file is renamed."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
