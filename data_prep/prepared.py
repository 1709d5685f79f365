"""Random access to prepared examples, which stay on disk."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pointasnl_tf.tasks import ClassTable


class Prepared(Sequence):
    """A list of named examples, each read when it is asked for. Slicing, `select` and `+` read nothing.

    Args:
        names: The name of each example.
        readers: For each, a function that gives it.
        classes: Those of the data set.
        up: The axis that points up.
    """

    def __init__(
        self,
        names: Sequence[str],
        readers: Sequence[Callable[[], Any]],
        classes: ClassTable | None = None,
        up: str = "z",
    ) -> None:
        self.names = list(names)
        self.classes = classes
        self.up = up
        self._readers = list(readers)

    def __len__(self) -> int:
        return len(self._readers)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self.select(range(len(self))[index])
        return self._readers[index]()

    def __add__(self, other: Prepared) -> Prepared:
        return Prepared(self.names + other.names, self._readers + other._readers, self.classes, self.up)

    def select(self, indices: Iterable[int]) -> Prepared:
        indices = list(indices)
        names, readers = [self.names[index] for index in indices], [self._readers[index] for index in indices]
        return Prepared(names, readers, self.classes, self.up)


def record_readers(path: Path) -> Iterator[Callable[[], bytes]]:
    """A reader for each whole record of a TFRecord file: an 8-byte length, a checksum, the data, a checksum."""
    offset, size = 0, path.stat().st_size
    while (end := offset + 16 + int.from_bytes(_read(path, offset, 8), "little")) <= size:
        yield functools.partial(_read, path, offset + 12, end - offset - 16)
        offset = end


def _read(path: Path, offset: int, length: int) -> bytes:
    with path.open("rb", buffering=0) as file:
        file.seek(offset)
        return file.read(length)
