"""Reading delimited text: txt, xyz, pts, csv. Each line is a point, a comment, a count or empty, or else an error."""

import codecs
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import expand_names
from pointasnl_tf.clouds.formats.columns import axis_names, from_columns, unit_in_names
from pointasnl_tf.clouds.formats.layouts import name_columns
from pointasnl_tf.clouds.formats.limits import check_limit, check_width
from pointasnl_tf.clouds.formats.numbers import narrowed, single_spaced
from pointasnl_tf.clouds.formats.text_dialect import (
    BLANK,
    COUNT,
    MISSING,
    Dialect,
    header_cells,
    is_comment,
    sniff,
    split,
)
from pointasnl_tf.clouds.formats.text_lines import Lines
from pointasnl_tf.errors import InputError, NoPointsError

PTS_COLUMNS = {4: ("x", "y", "z", "intensity"), 7: ("x", "y", "z", "intensity", "color")}  # Leica's layouts.


@dataclass(frozen=True)
class TextSource:
    """All of a file's bytes, so that the writer can leave them as they are."""

    suffix: str
    encoding: str  # Of the file. `lines` are UTF-8, or any other extension of ASCII.
    dialect: Dialect
    lines: Lines
    rows: np.ndarray  # The line of each point.
    names: tuple[str | None, ...] = ()  # Of each column, and None for an empty one that has none.
    is_whole: bool = True

    def subset(self, rows: np.ndarray | slice) -> TextSource:
        return replace(self, rows=self.rows[rows], is_whole=False)


def read(path: Path, columns: Sequence[str] | None = None) -> list[PointCloud]:
    source = scan(path, expand_names(columns or ()))
    dialect, values = source.dialect, parse(source)
    if any(values[axis].dtype == object for axis in dialect.axes):
        raise InputError(_first_fault(source) or "its x, y and z must be plain numbers")
    filled = [index for index, column in enumerate(values) if index in dialect.axes or not _is_empty(column)]
    if dialect.header is None:
        filled = list(range(filled[-1] + 1)) if columns else filled
        leica = PTS_COLUMNS.get(len(filled)) if dialect.is_counted and source.suffix == ".pts" else None
        names = dict(zip(filled, name_columns([values[index] for index in filled], columns or leica), strict=True))
    else:
        names = _header_names(header_cells(source.lines[dialect.header], dialect.delimiter), filled, len(values))
    named = {name: values[index] for index, name in names.items()}
    axes = axis_names(named)
    cloud = from_columns(named, source=replace(source, names=tuple(map(names.get, range(len(values))))))
    if cloud.unit is None and dialect.header is not None and dialect.first_row > dialect.header + 1:
        units = dict(enumerate(split(source.lines[dialect.header + 1], dialect.delimiter)))
        cloud.unit = unit_in_names([f"{name} ({units.get(i, '')})" for name, i in zip(axes, dialect.axes, strict=True)])
    return [cloud]


def scan(path: Path, columns: tuple[str, ...]) -> TextSource:
    """Finds the layout, and the lines that hold points."""
    data = path.read_bytes()
    encoding = json.detect_encoding(data[:4])
    lines = Lines(data.removeprefix(codecs.BOM_UTF8) if "8" in encoding else data.decode(encoding).encode())
    dialect = sniff(lines.head(), columns)
    check_width(dialect.width)
    is_skipped = _holds_no_point(lines, dialect)
    if b'"' in lines.data:
        lines.join_quoted(dialect, is_skipped)
        is_skipped = _holds_no_point(lines, dialect)
    rows = np.flatnonzero(~is_skipped)
    check_limit(len(rows))
    counts = lines.matching(COUNT, np.flatnonzero(is_skipped)) if dialect.is_counted else rows[:0]
    if len(counts) and (claimed := sum(int(re.sub(r"\D", "", lines[index])) for index in counts)) != len(rows):
        raise InputError(f"it is cut off or edited: its count line claims {claimed:,} points, but has {len(rows):,}")
    if not len(rows):
        raise (InputError if dialect.header is None and not len(counts) else NoPointsError)(
            "it holds no rows of numbers"
        )
    return TextSource(path.suffix.lower(), encoding, dialect, lines, rows)


def parse(source: TextSource) -> list[np.ndarray]:
    """Each column as numbers, or as text if any of its cells is no number."""
    dialect, lines, rows = source.dialect, source.lines, source.rows
    data = lines.content(rows)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(single_spaced(data) if dialect.delimiter == " " else data),
            pyarrow.csv.ReadOptions(column_names=[str(index) for index in range(dialect.width)]),
            pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=b'"' in lines.data),
            pyarrow.csv.ConvertOptions(
                null_values=[*MISSING, " "], true_values=[], false_values=[], decimal_point=dialect.decimal
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(_first_fault(source) or str(error)) from error
    if len(table) != len(rows):
        raise InputError(_first_fault(source) or "it mixes several kinds of line break")
    return [_to_numpy(column) for column in table.columns]


def _holds_no_point(lines: Lines, dialect: Dialect) -> np.ndarray:
    is_skipped, starts = np.arange(len(lines)) < dialect.first_row, lines.codes[lines.bounds[:-1]]
    is_number = ((starts >= ord("0")) & (starts <= ord("9"))) | (starts == ord("-"))
    doubtful = np.flatnonzero(~is_number | (dialect.is_counted & (np.diff(lines.bounds) < 20)))
    is_skipped[lines.matching(f"{BLANK}|{COUNT}" if dialect.is_counted else BLANK, doubtful)] = True
    for index in lines.matching(r"^\s*(#|//|%)", doubtful):
        is_skipped[index] |= is_comment(lines[index], dialect.delimiter, dialect.axes)
    return is_skipped


def _to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_null(column.type):
        values = (column.cast(pa.float64(), safe=False) if column.null_count else column).to_numpy()
        return narrowed(np.require(values, requirements="W"), np.int32)
    if pa.types.is_binary(column.type):
        return np.array([cell.decode(errors="backslashreplace") for cell in column.to_pylist()], object)
    return column.cast(pa.string()).fill_null("").to_numpy()


def _first_fault(source: TextSource) -> str | None:
    dialect, lines = source.dialect, source.lines
    for index in source.rows:
        if not dialect.fits(cells := split(lines[index], dialect.delimiter)):
            line = f"line {lines.number(index)} has"
            if len(cells) != dialect.width:
                return f"{line} {len(cells)} values, where the others have {dialect.width}: {lines[index][:80]!r}"
            cell = next(cells[i] for i in dialect.axes if cells[i] not in MISSING and not dialect.is_number(cells[i]))
            return f"{line} {cell[:80]!r} in place of a plain number; the decimal mark here is {dialect.decimal!r}"
    return None


def _header_names(names: list[str], filled: list[int], width: int) -> dict[int, str]:
    if any(names[width:]) or filled[-1] >= len(names):
        raise InputError(f"its header names {len(names)} columns, but its rows have {width}")
    named = {index: name or f"column_{index + 1}" for index, name in enumerate(names) if name or index in filled}
    if len(set(named.values())) < len(named):
        raise InputError(f"its header names two columns {max(filter(None, names), key=names.count)!r}")
    return named


def _is_empty(column: np.ndarray) -> bool:
    return column.dtype.kind == "f" and bool(np.isnan(column[0]) and np.isnan(column).all())
