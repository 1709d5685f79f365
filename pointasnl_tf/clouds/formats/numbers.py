"""Rows of delimited numbers, parsed by Arrow."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import DTypeLike

_CONTROL_CHARACTERS = bytes(set(range(256)) - set(range(32, 127)) - set(b"\t\r\n"))


def read_numbers(path: str | os.PathLike[str], repair: bool = False) -> np.ndarray:
    """float64 (rows, columns) from a file of numbers alone, separated by commas or white space.

    `repair` drops control characters, and rows with too few or too many values, instead of refusing the file.
    """
    data = Path(path).read_bytes()
    try:
        return parse_numbers(data.translate(None, _CONTROL_CHARACTERS) if repair else data, skip_ragged=repair)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def parse_numbers(data: bytes, skip_ragged: bool = False) -> np.ndarray:
    first_line = re.search(rb"\S[^\r\n]*", data)
    if first_line is None:
        raise ValueError("it holds no numbers")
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


def single_spaced(data: bytes) -> bytes:
    """One space between values and none around a line, since Arrow knows no runs of delimiters."""
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    for following, preceding in ((slice(1, None), slice(None, -1)), (slice(None, -1), slice(1, None))):
        spare = codes == ord(" ")
        spare[following] &= codes[preceding] <= ord(" ")  # First after a space or line end, then before a line end.
        if spare.any():
            codes = codes[~spare]
    return codes.tobytes()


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


def write_rows(file: BinaryIO, columns: Mapping[str, np.ndarray], delimiter: str, decimal: str = ".") -> None:
    """Writes each number with the fewest digits that read back as the same value."""
    arrays, quoted = [], delimiter == decimal
    for values in columns.values():
        array = pa.array(
            values.astype(np.uint8 if values.dtype == bool else values.dtype.newbyteorder("="), copy=False)
        )
        if pa.types.is_string(array.type):
            quoted |= pc.any(pc.match_substring_regex(array, f'^$|["\n{delimiter}]')).as_py()
        elif decimal != "." and values.dtype.kind == "f":
            array = pc.replace_substring(array.cast(pa.string()), ".", decimal)
        arrays.append(array)
    quoting = "needed" if quoted else "none"  # Arrow's "needed" quotes all text.
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
    pyarrow.csv.write_csv(pa.table(arrays, list(columns)), file, options)
