"""Delimited text: txt, xyz, pts, csv."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.formats.columns import axis_names, from_columns, to_columns
from pointasnl_tf.clouds.formats.layouts import name_columns
from pointasnl_tf.clouds.formats.limits import check_limit
from pointasnl_tf.clouds.formats.numbers import narrowed, single_spaced, write_rows
from pointasnl_tf.clouds.formats.text_dialect import COMMENT, MISSING, Dialect, is_number, sniff, split

_SNIFFED_LINES = 200
_MAX_LINE_LENGTH = 100_000
_BLOCK_SIZE = 1 << 24
_PTS_COLUMNS = {4: ("x", "y", "z", "intensity"), 7: ("x", "y", "z", "intensity", "color")}  # Leica's layouts.


@dataclass(frozen=True)
class TextSource:
    suffix: str
    dialect: Dialect
    dtypes: dict[str, np.dtype]


def read(path: Path, columns: Sequence[str] | None = None) -> PointCloud:
    dialect, values = read_table(path, named_by_user=bool(columns))
    if dialect.names is None:
        values = [column for column in values if not _is_empty(column)]
        leica = _PTS_COLUMNS.get(len(values)) if dialect.count is not None and path.suffix.lower() == ".pts" else None
        named = name_columns(values, columns or leica)
    else:
        named = _name_by_header(dialect.names, values)
    for name in axis_names(named):
        if named[name].dtype == object:
            raise ValueError(f"column {name!r} must hold plain numbers, but holds {named[name][0]!r}")
    dtypes = {name: column.dtype for name, column in named.items()}
    return from_columns(named, source=TextSource(path.suffix.lower(), dialect, dtypes))


def read_table(path: Path, named_by_user: bool) -> tuple[Dialect, list[np.ndarray]]:
    with _open(path) as file:
        lines = itertools.islice(iter(lambda: file.readline(_MAX_LINE_LENGTH), ""), _SNIFFED_LINES)
        dialect = sniff([line.rstrip("\n") for line in lines], named_by_user)
    tables, claimed = [], dialect.count
    for first_line, block in _blocks(path, len(dialect.preamble)):
        try:
            table, counts = _parse(block, dialect)
        except pa.ArrowInvalid as error:
            raise ValueError(_first_fault(block, first_line, dialect) or str(error)) from error
        tables.append(table)
        claimed = None if claimed is None else claimed + counts
        check_limit(sum(map(len, tables)))
    table = pa.concat_tables(tables)
    if claimed is not None and claimed != len(table):
        raise ValueError(f"it is cut off or edited: its count line claims {claimed:,} points, but has {len(table):,}")
    values = [np.require(column.to_numpy(), requirements="W") for column in table.columns]
    return dialect, [column if column.dtype == object else narrowed(column, np.int32) for column in values]


def write(path: Path, cloud: PointCloud) -> None:
    source = cloud.source if isinstance(cloud.source, TextSource) else None
    columns = to_columns(cloud, like=source.dtypes if source else None)
    suffix = path.suffix.lower()
    dialect = source.dialect if source and source.suffix == suffix else Dialect("," if suffix == ".csv" else " ")
    with path.open("wb") as file:
        file.write("".join(f"{line}\n" for line in _preamble(dialect, list(columns), len(cloud), suffix)).encode())
        write_rows(file, columns, dialect.delimiter, dialect.decimal)


def _preamble(dialect: Dialect, names: list[str], num_points: int, suffix: str) -> list[str]:
    header = io.StringIO()
    csv.writer(header, delimiter=dialect.delimiter, lineterminator="").writerow(names)
    lines = list(dialect.preamble)
    if dialect.header_index is not None:
        comment = COMMENT.match(lines[dialect.header_index])
        lines[dialect.header_index] = (comment[0] if comment else "") + header.getvalue()
    elif suffix == ".pts":  # Its readers take no header.
        lines = lines or ["0"]
    else:  # Programs that expect no header skip a comment.
        lines.append(("" if suffix == ".csv" else "# ") + header.getvalue())
    return [str(num_points) if line.strip(" \t,;").isdecimal() else line for line in lines]


def _open(path: Path) -> TextIO:
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="backslashreplace")


def _blocks(path: Path, num_skipped: int) -> Iterator[tuple[int, str]]:
    """Whole lines, a few megabytes at a time, and the number of the first."""
    with _open(path) as file:
        for _ in range(num_skipped):
            file.readline()
        line_number = num_skipped + 1
        while block := file.read(_BLOCK_SIZE) + file.readline():
            yield line_number, block
            line_number += block.count("\n")


def _parse(block: str, dialect: Dialect) -> tuple[pa.Table, int]:
    """The rows, and the sum of any count lines, with which a PTS file starts each scan."""
    counts = []

    def skip_or_refuse(row: pyarrow.csv.InvalidRow) -> str:
        if dialect.count is not None and row.text.strip().isdecimal():
            counts.append(int(row.text))
        return "skip" if _holds_no_point(row.text, dialect) else "error"

    if any(mark in block for mark in "#/%"):
        block = "\n".join(line for line in block.split("\n") if not COMMENT.match(line))
    data = block.encode() + b"\n"
    names = [str(index) for index in range(len(dialect.is_text))]
    types = [pa.string() if is_text else pa.float64() for is_text in dialect.is_text]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(single_spaced(data) if dialect.delimiter == " " else data),
        pyarrow.csv.ReadOptions(column_names=names),
        pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, invalid_row_handler=skip_or_refuse),
        pyarrow.csv.ConvertOptions(
            column_types=dict(zip(names, types, strict=True)),
            null_values=[*MISSING, " "],
            decimal_point=dialect.decimal,
        ),
    )
    numeric = [column for column in table.columns if column.type == pa.float64()]
    if numeric and all(column.null_count for column in numeric):  # A spreadsheet's empty rows keep their delimiters.
        table = table.filter(np.any([column.is_valid() for column in numeric], axis=0))
    return table, sum(counts)


def _holds_no_point(line: str, dialect: Dialect) -> bool:
    is_count = dialect.count is not None and line.strip().isdecimal()
    return is_count or not re.sub(r"[\s,;|\x1a]", "", line) or COMMENT.match(line) is not None


def _first_fault(block: str, first_line: int, dialect: Dialect) -> str | None:
    for number, line in enumerate(block.split("\n"), first_line):
        if _holds_no_point(line, dialect):
            continue
        cells = split(line[:_MAX_LINE_LENGTH], dialect.delimiter)
        if len(cells) != len(dialect.is_text):
            return f"line {number} has {len(cells)} values, where the others have {len(dialect.is_text)}: {line[:80]!r}"
        for cell, is_text in zip(cells, dialect.is_text, strict=True):
            if not is_text and cell not in MISSING and not dialect.is_number(cell):
                hint = f"; other lines have {dialect.decimal!r} as their decimal mark" if is_number(cell) else ""
                return f"line {number} has {cell[:80]!r} in place of a plain number{hint}"
    return None


def _name_by_header(names: list[str], values: list[np.ndarray]) -> dict[str, np.ndarray]:
    if any(names[len(values) :]) or not all(map(_is_empty, values[len(names) :])):
        raise ValueError(f"its header names {len(names)} columns, but its rows have {len(values)}")
    named = {}
    for index, (name, column) in enumerate(zip(names, values, strict=False), start=1):
        if name in named:
            raise ValueError(f"its header names two columns {name!r}")
        if name or not _is_empty(column):
            named[name or f"column_{index}"] = column
    return named


def _is_empty(column: np.ndarray) -> bool:
    return column.dtype.kind == "f" and bool(np.isnan(column[0]) and np.isnan(column).all())
