"""Recognising data by its content, wherever its files lie and whatever they are called."""

import os
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from pointasnl_tf import clouds


def positions_checksum(cloud: clouds.PointCloud) -> str:
    return f"{len(cloud)}-{_add_array(cloud.xyz, 0):08x}"


class Checksummed(Sequence):
    """Data that notes the checksum of each example as it is read, so that none is read for that alone."""

    def __init__(self, data: Sequence, features: Sequence[str]) -> None:
        self.data, self.features = data, features
        self._checksums: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> Any:
        example = self.data[index]
        example = clouds.read(example) if isinstance(example, str | os.PathLike) else example
        self._checksums[index] = self._add(example, 0)
        return example

    def checksum(self) -> int:
        """Of the positions, labels and features of all examples, in order."""
        for index in set(range(len(self))) - self._checksums.keys():
            self[index]
        return _add_array([self._checksums[index] for index in range(len(self))], 0)

    def _add(self, example: Any, checksum: int) -> int:
        if isinstance(example, str | os.PathLike):  # A category, or a shape's file.
            return zlib.crc32(os.path.split(example)[1].encode(errors="replace"), checksum)
        if isinstance(example, clouds.PointCloud):
            names = [name for name in (example.label_field, *self.features) if name and name in example]
            example = (example.xyz, *(example[name] for name in names))
        if not isinstance(example, tuple | list):
            return _add_array(example, checksum)
        for part in example:
            checksum = self._add(part, checksum)
        return checksum


def _add_array(values: Any, checksum: int) -> int:
    """As float64, so that the type in which a reader hands them over does not count."""
    values = np.asarray(values)
    return (
        checksum if values.dtype.kind not in "biuf" else zlib.crc32(np.ascontiguousarray(values, "<f8").data, checksum)
    )
