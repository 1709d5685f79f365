"""Rows of delimited numbers, parsed by Arrow."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import DTypeLike

from pointasnl_tf.errors import InputError

_BYTES_IN_CACHE = 1 << 17
_CONTROL_CHARACTERS = bytes(set(range(256)) - set(range(32, 127)) - set(b"\t\r\n"))


def read_numbers(path: str | os.PathLike[str], repair: bool = False) -> np.ndarray:
    """Reads a file of numbers alone, separated by commas or white space, as float64 (rows, columns).

    Args:
        path: The file.
        repair: Whether to drop control characters, and rows with too few or too many values, and not refuse the file.
    """
    data = Path(path).read_bytes()
    try:
        return parse_numbers(data.translate(None, _CONTROL_CHARACTERS) if repair else data, skip_ragged=repair)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def parse_numbers(data: bytes, skip_ragged: bool = False) -> np.ndarray:
    first_line = re.search(rb"\S[^\r\n]*", data)
    if first_line is None:
        raise InputError("it holds no numbers")
    delimiter = "," if b"," in first_line[0] else " "
    names = [str(index) for index in range(len(first_line[0].split(b"," if delimiter == "," else None)))]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(single_spaced(data) if delimiter == " " else data),
        pyarrow.csv.ReadOptions(column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, invalid_row_handler=(lambda row: "skip") if skip_ragged else None
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float64()), null_values=[]),
    )
    return np.column_stack([column.to_numpy() for column in table.columns])


def single_spaced(data: bytes | pa.Buffer) -> pa.Buffer:
    """One space between values and none around a line, since Arrow knows no runs of delimiters."""
    codes = np.frombuffer(data, np.uint8)
    runs = (codes[start : start + _BYTES_IN_CACHE + 1] for start in range(0, len(codes), _BYTES_IN_CACHE))
    if ord(" ") not in (codes[0], codes[-1]) and all(map(_is_single_spaced, runs)):
        return pa.py_buffer(codes)
    codes = np.frombuffer(bytes(data).replace(b"\t", b" "), np.uint8)
    for following, preceding in ((slice(1, None), slice(None, -1)), (slice(None, -1), slice(1, None))):
        spare = codes == ord(" ")
        spare[following] &= codes[preceding] <= ord(" ")  # First after a space or line end, then before a line end.
        if spare.any():
            codes = codes[~spare]
    return pa.py_buffer(codes)


def _is_single_spaced(codes: np.ndarray) -> bool:
    is_space, is_blank = codes == ord(" "), codes <= ord(" ")
    is_spare = (is_space[1:] & is_blank[:-1]) | (is_space[:-1] & is_blank[1:])
    return not (is_spare.any() or (codes == ord("\t")).any())


def line_ends(data: bytes) -> np.ndarray:
    """The offset just past each line that is not blank."""
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(codes == ord("\n")) + 1
    ends = np.append(ends[ends < len(data)], len(data))
    starts = np.append(0, ends[:-1])
    return ends[np.maximum.reduceat(codes, starts) > ord(" ")] if data else ends[:0]


def narrowed(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """The values as `dtype` if that changes none. Text often has more digits than the type that it declares."""
    if values.dtype == dtype:
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        narrow = values.astype(dtype)
    return narrow if (narrow == values).all() or np.array_equal(narrow, values, equal_nan=True) else values


def write_rows(file: BinaryIO, columns: Mapping[str, np.ndarray]) -> None:
    """Writes numbers between spaces, each with the fewest digits that read back as the same value."""
    arrays = [pa.array(values.astype(values.dtype.newbyteorder("="), copy=False)) for values in columns.values()]
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
    pyarrow.csv.write_csv(pa.table(arrays, list(columns)), file, options)
