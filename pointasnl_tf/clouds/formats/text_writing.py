"""Writing delimited text. A cloud that came from text keeps every cell that is unchanged, byte for byte."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR, expand_names
from pointasnl_tf.clouds.formats.columns import scaled_colors, to_columns
from pointasnl_tf.clouds.formats.numbers import write_rows
from pointasnl_tf.clouds.formats.text import PTS_COLUMNS, TextSource, parse
from pointasnl_tf.clouds.formats.text_dialect import COMMENT, COUNT, Dialect, header_cells
from pointasnl_tf.clouds.formats.text_lines import cell_pattern, delimiter_pattern
from pointasnl_tf.errors import InputError

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_TAKE_A_HEADER = (".csv", ".tsv", ".txt")  # Readers of the others expect none, and skip a comment.
_BYTES = pa.large_binary()


def write(path: Path, cloud: PointCloud) -> None:
    suffix, source = path.suffix.lower(), cloud.source if isinstance(cloud.source, TextSource) else None
    columns = _columns(cloud, source)
    unchanged = _unchanged(columns, source) if source else {}
    if source and source.suffix == suffix:
        _write_like_source(path, columns, source, unchanged)
        return
    dialect = Dialect(_DELIMITERS.get(suffix, " "))
    cells = {name: _formatted(values, dialect) for name, values in columns.items()}
    if source:
        old = _source_cells(source)
        for name, index in unchanged.items():
            if source.dialect.decimal == dialect.decimal or columns[name].dtype.kind != "f":
                cells[name] = _quoted(_unquoted(old[index]), dialect)
    header = _header(list(columns), dialect, is_comment=suffix not in _TAKE_A_HEADER)
    path.write_bytes(header + b"\n" + _content(_join([_join(list(cells.values()), dialect.delimiter), b"\n"])))


def write_pts(path: Path, cloud: PointCloud) -> None:
    """A count, and then x, y and z, perhaps an intensity, and perhaps colour: its readers take nothing else."""
    source = cloud.source
    if isinstance(source, TextSource) and source.suffix == ".pts" and set(_columns(cloud, source)) <= set(source.names):
        write(path, cloud)
        return
    has_color = all(name in cloud for name in COLOR)
    names = expand_names(PTS_COLUMNS[7 if has_color else 4] if cloud.fields else "xyz")
    if others := [name for name in cloud.fields if name not in names]:
        raise InputError(f"PTS has no column for {', '.join(others)}; write .txt, .ply or .laz instead")
    columns = {"intensity": np.zeros(len(cloud), np.int32)} | to_columns(cloud)
    if has_color:
        columns.update(zip(COLOR, scaled_colors(cloud, np.uint8).T, strict=True))
    with path.open("wb") as file:
        file.write(b"%d\n" % len(cloud))
        write_rows(file, {name: columns[name] for name in names})


def _columns(cloud: PointCloud, source: TextSource | None) -> dict[str, np.ndarray]:
    return to_columns(cloud, dict.fromkeys(filter(None, source.names), np.dtype(np.float64)) if source else None)


def _unchanged(columns: Mapping[str, np.ndarray], source: TextSource) -> dict[str, int]:
    """The place in the source of each column that still has its values."""
    if not len(source.rows):
        return {}
    before = zip(source.names, parse(source), strict=True)
    return {
        name: index
        for index, (name, values) in enumerate(before)
        if name and name in columns and _equal(columns[name], values)
    }


def _equal(now: np.ndarray, before: np.ndarray) -> bool:
    if now.dtype == object and before.dtype != object:  # These rows of a column of text happen to be numbers.
        return True
    return np.array_equal(now, before, equal_nan=now.dtype.kind == before.dtype.kind == "f")


def _write_like_source(
    path: Path, columns: Mapping[str, np.ndarray], source: TextSource, unchanged: Mapping[str, int]
) -> None:
    """New columns go at the end of each row. Titles, comments, line breaks and the encoding stay."""
    dialect, lines = source.dialect, source.lines.array()
    line_break = b"\r\n" if lines[0].as_py().endswith(b"\r\n") else source.lines.line_break
    cells = [_source_rows(source)]
    if changed := [name for name in source.names if name and name not in unchanged]:
        cells = _source_cells(source)
        for name in changed:
            cells[source.names.index(name)] = _formatted(columns.get(name, np.full(len(source.rows), np.nan)), dialect)
    added = [name for name in columns if name not in source.names]
    cells += [_formatted(columns[name], dialect) for name in added]
    rows = _join([_join(cells, dialect.delimiter), line_break])
    body = lines[dialect.first_row :]
    if source.is_whole and len(body) > len(rows):
        is_row = np.zeros(len(body), bool)
        is_row[source.rows - dialect.first_row] = True
        rows = pc.replace_with_mask(body, is_row, rows)
    data = b"".join(_preamble(source, added, line_break)) + _content(rows)
    if source.encoding != "utf-8":
        data = data.decode(errors="surrogateescape").encode(source.encoding, errors="surrogateescape")
    path.write_bytes(data)


def _preamble(source: TextSource, added: list[str], line_break: bytes) -> list[bytes]:
    dialect = source.dialect
    lines = source.lines.array()[: dialect.first_row].to_pylist()
    if dialect.is_counted and not source.is_whole:
        count = b"%d" % len(source.rows) + line_break
        lines = [count if re.match(COUNT.encode(), line) else line for line in lines]
    if added and dialect.header is None:
        lines = [line for line in lines if not re.match(rb"\W?0\W1\W2\b", line)]  # What pandas gives for no names.
        names = [name or "" for name in source.names] + added
        lines.append(_header(names, dialect, is_comment=source.suffix not in _DELIMITERS) + line_break)
    elif added and dialect.header is not None:
        # A header may have more or fewer empty cells at its end than the rows have.
        names = header_cells(source.lines[dialect.header], dialect.delimiter)
        num_named = max(index for index, name in enumerate(names) if name) + 1
        gap = dialect.delimiter * (dialect.width - num_named + 1)
        line = lines[dialect.header].rstrip(f"{dialect.delimiter} \t\r\n".encode())
        more = _header(added, dialect)
        if line.endswith(b'"') and b'"' not in more:  # PDAL takes quotes around all names or around none.
            more = dialect.delimiter.join(f'"{name}"' for name in added).encode()
        lines[dialect.header] = line + gap.encode() + more + line_break
    return lines


def _header(names: list[str], dialect: Dialect, is_comment: bool = False) -> bytes:
    cells = _quoted(pa.array([name.encode() for name in names], _BYTES), dialect).to_pylist()
    return (b"# " if is_comment else b"") + dialect.delimiter.encode().join(cells)


def _source_rows(source: TextSource) -> pa.Array:
    """The points' lines, without their line breaks. Arrow's ASCII functions pass any other byte through."""
    rows = source.lines.array().take(source.rows).view(pa.large_string())
    return pc.ascii_rtrim(rows, " \t\r\n" if source.dialect.delimiter == " " else "\r\n").view(_BYTES)


def _source_cells(source: TextSource) -> list[pa.Array]:
    """Each column's cells, with their quotes."""
    delimiter = source.dialect.delimiter
    cells = [f"(?P<cell{index}>{cell_pattern(delimiter)})" for index in range(source.dialect.width)]
    start, between = (r"^[ \t]*", r"[ \t]+") if delimiter == " " else ("^", delimiter_pattern(delimiter))
    return pc.extract_regex(_source_rows(source), start + between.join(cells) + "$").flatten()


def _formatted(values: np.ndarray, dialect: Dialect) -> pa.Array:
    """Each number has the fewest digits that read back as the same value."""
    if values.dtype.kind not in "biuf":
        return _quoted(
            pa.array([cell if isinstance(cell, bytes) else str(cell).encode() for cell in values], _BYTES), dialect
        )
    dtype = {"bool": np.uint8, "float16": np.float32}.get(values.dtype.name, values.dtype.newbyteorder("="))
    cells = pa.array(values.astype(dtype, copy=False)).cast(pa.large_string()).view(_BYTES)
    return cells if dialect.decimal == "." else _quoted(pc.replace_substring(cells, ".", dialect.decimal), dialect)


def _quoted(cells: pa.Array, dialect: Dialect) -> pa.Array:
    """Quotes the cells that need it, which include those that could start a comment or vanish between spaces."""
    special = rf'["\r\n]|{delimiter_pattern(dialect.delimiter)}|^{COMMENT.pattern}'
    needs_quotes = pc.match_substring_regex(cells, f"{special}|^$" if dialect.delimiter == " " else special)
    return pc.if_else(needs_quotes, _join([b'"', pc.replace_substring(cells, '"', '""'), b'"']), cells)


def _unquoted(cells: pa.Array) -> pa.Array:
    inner = pc.replace_substring(pc.replace_substring_regex(cells, r'(?s)^"(.*)"$', r"\1"), '""', '"')
    return pc.if_else(pc.match_substring_regex(cells, r'(?s)^".*"$'), inner, cells)


def _join(parts: list[Any], between: str = "") -> pa.Array:
    """Row by row, of arrays and of bytes that stand in every row."""
    arguments = [pa.scalar(part, _BYTES) if isinstance(part, bytes) else part for part in (*parts, between.encode())]
    return pc.binary_join_element_wise(*arguments)


def _content(rows: pa.Array) -> bytes:
    lists = pa.LargeListArray.from_arrays([0, len(rows)], rows)
    return pc.binary_join(lists, pa.scalar(b"", _BYTES))[0].as_py()
