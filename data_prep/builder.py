"""What the tensorflow-datasets builders of all data sets share."""

import abc
import collections
import concurrent.futures
import dataclasses
import functools
import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import filelock
import numpy as np
import platformdirs
import tensorflow_datasets as tfds

from pointasnl_tf.data_prep.prepared import Prepared, record_readers
from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks import ClassTable
from pointasnl_tf.training import progress_bar

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Source:
    """Where one example comes from."""

    name: str
    files: tuple[Path, ...]
    detail: Any = None  # Whatever else `read` needs, such as a row or a class.


def tensor(dtype: type, *inner_shape: int) -> tfds.features.Tensor:
    """The feature for an array with one row per point."""
    return tfds.features.Tensor(shape=(None, *inner_shape), dtype=dtype, encoding="bytes")


class Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Converts a data set, as downloaded, into records that are quick to read.

    A subclass defines `features`, `find`, `read` and `decode`, and raises `VERSION` when its records change.
    It sets what `find` needs before it calls `__init__`.

    Args:
        source: The download's folder, which is only read.
        prepared_dir: Where the records go, by default the user's cache. They are keyed on the source files' names,
            sizes and times and on `settings`, so a changed source is prepared again.
        settings: Plain values that decide what the records hold.
    """

    VERSION = tfds.core.Version("1.0.0")
    ORIGIN: ClassVar[str] = ""  # Where to get the data, for error messages.
    TASK: ClassVar[str]  # "shapes", "scenes" or "parts".
    OPTIONS: ClassVar[tuple[str, ...]] = ()  # Its arguments that not all sets of its task have.
    classes: ClassTable | None = None
    up = "z"  # The axis that points up.

    def __init__(self, source: str | os.PathLike, prepared_dir: str | os.PathLike | None = None, **settings: Any):
        self.source = Path(source).expanduser().resolve()
        self.settings = settings
        if not self.source.is_dir():
            raise FileNotFoundError(f"{source}: there is no such folder. {self.ORIGIN}")
        self.sources = {split: found for split, found in self.find().items() if found}
        if not self.sources:
            raise InputError(f"{source} holds no {self.name} data. {self.ORIGIN}")
        root = Path(prepared_dir or platformdirs.user_cache_path("pointasnl")).expanduser()
        super().__init__(data_dir=root / f"{self.name}-{self._key()}")

    def __init_subclass__(cls, skip_registration: bool = True) -> None:
        """Ours are made directly. Under their names they would clash with tensorflow-datasets' own."""
        super().__init_subclass__(skip_registration=skip_registration)

    @abc.abstractmethod
    def features(self) -> dict[str, Any]:
        """The tensorflow-datasets features of a record."""

    @abc.abstractmethod
    def find(self) -> dict[str, list[Source]]:
        """The examples of each split, in a fixed order. It runs on every use, so it reads no points."""

    @abc.abstractmethod
    def read(self, source: Source) -> dict[str, Any]:
        """One record. It runs on several threads at once."""

    @abc.abstractmethod
    def decode(self, record: dict[str, np.ndarray]) -> Any:
        """A record as what a task takes."""

    def require(self, path: Path) -> Path:
        """`path`, if it exists."""
        if not path.exists():
            raise FileNotFoundError(f"{path} is missing. {self.ORIGIN}")
        return path

    def prepare(self) -> None:
        """Writes the records unless they exist. An interruption leaves no half-made set."""
        if self.data_path.exists():
            return
        root = Path(self.data_dir_root)
        root.mkdir(parents=True, exist_ok=True)
        tfds.disable_progress_bar()  # Its bars know no total, so `_generate_examples` shows its own.
        try:
            with filelock.FileLock(root / ".lock"):
                self.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
                self.info.read_from_directory(self.data_dir)  # Another process may have done the work.
        finally:
            tfds.enable_progress_bar()

    def load(self, split: str) -> Prepared:
        """The examples of a split, prepared first if need be."""
        if split not in self.sources:
            raise InputError(f"{self.source} has no {split!r} split. It has: {', '.join(self.sources)}.")
        self.prepare()
        shards = sorted(Path(self.data_dir).glob(f"{self.name}-{split}.tfrecord-*"))
        readers = [functools.partial(self._parse, read) for shard in shards for read in record_readers(shard)]
        if len(readers) != len(self.sources[split]):
            raise OSError(f"{self.data_dir_root} is damaged. Delete it to prepare the data again.")
        return Prepared([source.name for source in self.sources[split]], readers, self.classes, self.up)

    def _parse(self, read: Callable[[], bytes]) -> Any:
        return self.decode(self.info.features.deserialize_example_np(read()))

    def _key(self) -> str:
        files = sorted({file for found in self.sources.values() for source in found for file in source.files})
        stamps = [(file, (stat := self.require(file).stat()).st_size, stat.st_mtime_ns) for file in files]
        listing = {split: [(source.name, source.detail) for source in found] for split, found in self.sources.items()}
        description = json.dumps([stamps, listing, self.settings], sort_keys=True, default=str)
        return hashlib.sha256(description.encode()).hexdigest()[:16]

    def _info(self) -> tfds.core.DatasetInfo:
        features = tfds.features.FeaturesDict(self.features())
        return tfds.core.DatasetInfo(builder=self, features=features, description=self.ORIGIN, disable_shuffling=True)

    def _log_download_bytes(self) -> None:
        logger.info("Preparing %s from %s in %s", self.name, self.source, self.data_dir_root)

    def _log_download_done(self) -> None:
        pass

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Iterator]:
        return {split: self._generate_examples(split) for split in self.sources}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        sources = self.sources[split]
        records = _on_all_cores(self.read, sources)
        yield from enumerate(progress_bar(records, f"preparing {self.name} {split}", "cloud", total=len(sources)))


def _on_all_cores(function: Callable, items: Sequence) -> Iterator:
    """Like `map`, with only a few results held at a time."""
    cores = os.cpu_count() or 1
    with concurrent.futures.ThreadPoolExecutor(cores) as pool:
        pending: collections.deque[concurrent.futures.Future] = collections.deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
