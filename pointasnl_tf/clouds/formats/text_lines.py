"""The lines of a text file, with all of their bytes. A quoted cell may carry one over a line break."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pointasnl_tf.clouds.formats.text_dialect import Dialect, split
from pointasnl_tf.errors import InputError

MAX_LINE_LENGTH = 100_000
_HEAD_LINES = 200
_QUOTED = re.compile(r'(?<![^,;|\s])"(?:[^"]++|"")*+"(?![^,;|\s])')


class Lines:
    """Line i is `data[bounds[i] : bounds[i + 1]]`, with its line break."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.line_break = b"\r" if b"\r" in data[:MAX_LINE_LENGTH] and b"\n" not in data[:MAX_LINE_LENGTH] else b"\n"
        self.codes = np.frombuffer(data, np.uint8)
        starts = np.flatnonzero(self.codes[:-1] == ord(self.line_break)) + 1
        self.bounds = np.concatenate([[0], starts, [len(data)]])
        if (lengths := np.diff(self.bounds)).max() > MAX_LINE_LENGTH:
            raise InputError(f"line {lengths.argmax() + 1} is longer than the limit of {MAX_LINE_LENGTH:,} characters")

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, index: int) -> str:
        """For inspection only: bytes that are no UTF-8 are spelled out, and line breaks within it are spaces."""
        text = self.data[self.bounds[index] : self.bounds[index + 1]].decode(errors="backslashreplace")
        return text.rstrip("\r\n").replace("\r", " ").replace("\n", " ")

    def head(self) -> list[str]:
        """The first lines, joined where a quoted cell seems to span several under any delimiter."""
        text = "\n".join(self[index] for index in range(min(len(self), _HEAD_LINES)))
        return _QUOTED.sub(lambda cell: cell[0].replace("\n", " "), text).split("\n")

    def number(self, index: int) -> int:
        """What an editor calls that line."""
        return self.data.count(self.line_break, 0, self.bounds[index]) + 1

    def array(self) -> pa.LargeBinaryArray:
        buffers = [None, pa.py_buffer(self.bounds), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.large_binary(), len(self), buffers)

    def content(self, indices: np.ndarray) -> pa.Buffer:
        """These lines, one after the other. A run of them is not copied."""
        if (np.diff(indices) == 1).all():
            return pa.py_buffer(self.data)[int(self.bounds[indices[0]]) : int(self.bounds[indices[-1] + 1])]
        line_break = pa.scalar(self.line_break, pa.large_binary())  # The last line may lack its own.
        return pc.binary_join_element_wise(self.array().take(indices), line_break, line_break).buffers()[2]

    def matching(self, pattern: str, indices: np.ndarray) -> np.ndarray:
        """Those of `indices` whose lines match."""
        return indices[np.asarray(pc.match_substring_regex(self.array().take(indices), pattern))]

    def join_quoted(self, dialect: Dialect, skipped: np.ndarray) -> None:
        """Joins each line that ends within quotes to the following ones. `skipped` lines start no quoted cell."""
        cell = cell_pattern(dialect.delimiter)
        record = rf"{cell}(?:{delimiter_pattern(dialect.delimiter)}{cell})*(?:\r*\n|\r|$)"
        is_open = np.asarray(pc.match_substring(self.array(), '"')) & ~skipped
        is_open[self.matching(f"^{record}$", np.flatnonzero(is_open))] = False
        starts_line = np.ones(len(self.bounds), bool)
        for index in np.flatnonzero(is_open).tolist():
            if starts_line[index]:
                start = self.bounds[index]
                match = re.compile(record.encode()).match(self.data, start, start + MAX_LINE_LENGTH)
                end = np.searchsorted(self.bounds, match.end()) if match else index
                # Two stray quotes, such as inch marks, would swallow the rows between them.
                if end <= index + 1 or sum(map(dialect.fits, self._unquoted(range(index, end), dialect))) > 1:
                    raise InputError(f"line {index + 1} opens a quote that its cell never closes: {self[index]:.80}")
                starts_line[index + 1 : end] = False
        self.bounds = self.bounds[starts_line]

    def _unquoted(self, indices: range, dialect: Dialect) -> Iterator[list[str]]:
        return (split(self[index].replace('"', "'"), dialect.delimiter) for index in indices)


def delimiter_pattern(delimiter: str) -> str:
    return r"[ \t]" if delimiter == " " else f"[{delimiter}]"


def cell_pattern(delimiter: str) -> str:
    """A quote opens a cell only as its first character, and two within it stand for one."""
    ends = delimiter_pattern(delimiter)[1:-1] + r"\r\n"
    return rf'(?:"[^"]*(?:""[^"]*)*")?(?:[^"{ends}][^{ends}]*)?'
