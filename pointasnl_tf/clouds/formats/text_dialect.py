"""How a delimited text file is laid out, judged from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from pointasnl_tf.clouds.formats.columns import axis_names, has_axes
from pointasnl_tf.errors import InputError

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "-nan(ind)")
COMMENT = re.compile(r"\s*(#|//|%)\s*")
BLANK = r"^[ \t\r\n,;|\x1a]*$"  # A spreadsheet's empty rows keep their delimiters.
COUNT = r"^[ \t]*([0-9]{1,18})[ \t\r\n,;]*$"
_NUMBER = re.compile(r"[+-]?((\d++(\.\d*+|,\d++)?|[.,]\d++)(e[+-]?\d++)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_DELIMITERS = (";", "\t", "|", ",", " ")  # A space stands for any run of white space. The first wins a tie.


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal: str = "."
    width: int = 0
    axes: tuple[int, ...] = ()  # The columns of x, y and z.
    first_row: int = 0  # Like `header`, the index of a line.
    header: int | None = None
    is_counted: bool = False  # Whether a line gives the number of the points that follow it.

    def is_number(self, cell: str) -> bool:
        return _is_number(cell) and ("," if self.decimal == "." else ".") not in cell

    def fits(self, cells: list[str]) -> bool:
        """Whether they make a row: one for each column, with numbers or gaps as coordinates."""
        return len(cells) == self.width and all(cells[i] in MISSING or self.is_number(cells[i]) for i in self.axes)


def split(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line.strip("\r\n")
    return [cell.strip().strip('"') for cell in next(csv.reader([line], delimiter=delimiter), [])]


def header_cells(line: str, delimiter: str) -> list[str]:
    comment = COMMENT.match(line)
    if comment and not line[comment.end(1) :].startswith((";", "\t", "|", ",")):  # Or else a column is called #.
        line = line[comment.end() :]
    if delimiter == " ":
        line = re.sub(r"(?<=\S)\s++(?=[(\[])", "", line)  # `X (m)` is one name.
    return split(line, delimiter)


def is_comment(line: str, delimiter: str, axes: tuple[int, ...] = (0,)) -> bool:
    """A line that starts like a comment is still a row if it holds a point, as after the id #12 or a #VALUE!."""
    if not (mark := COMMENT.match(line)):
        return False
    first, *others = split(line, delimiter)
    is_disabled_row = 0 in axes and _is_number(first[len(mark[1]) :].strip())
    return is_disabled_row or (delimiter == " " and first == mark[1]) or sum(map(_is_number, others)) < 2


def sniff(lines: list[str], columns: tuple[str, ...]) -> Dialect:
    """`columns` are the user's names, which a file without a header needs unless it starts with x, y and z."""
    delimiter = max(_DELIMITERS, key=lambda each: (_score(lines, each), _header(lines, each) is not None))
    header = _header(lines, delimiter)
    names = columns if header is None else header_cells(lines[header], delimiter)
    axes = tuple(map(list(names).index, axis_names(names))) if has_axes(names) else (0, 1, 2)
    rows = {index: split(line, delimiter) for index, line in enumerate(lines) if not is_comment(line, delimiter, axes)}
    rows = {index: row for index, row in rows.items() if any(row) and (header is None or index > header)}
    widths = Counter(len(row) for row in rows.values() if _holds_numbers(row))
    width = max(widths, key=lambda each: (widths[each], each), default=len(names))
    axes = tuple(axis for axis in axes if axis < width)
    numbers = [cell for row in rows.values() if len(row) == width for i in axes if _is_number(cell := row[i])]
    decimal = "," if sum("," in cell for cell in numbers) > sum("." in cell for cell in numbers) else "."
    counts = [index for index, line in enumerate(lines) if width > 1 and re.match(COUNT, line)]
    dialect, counting = Dialect(delimiter, decimal, width, axes), [str(index) for index in range(width)]
    for index, row in rows.items():
        if index in counts or (row in (counting, ["", *counting[:-1]]) and decimal in "".join(numbers)):
            continue  # The second is the header that pandas gives to columns without names.
        is_units = index - 1 == header and len(row) > 2 and not any(map(_is_number, row))
        if dialect.fits(row) or _holds_numbers(row) or (header is not None and not is_units):
            return Dialect(delimiter, decimal, width, axes, index, header, bool(counts) and counts[0] < index)
        if header is None and not columns and len(row) == width and _holds_numbers(rows.get(index + 1, [])):
            raise InputError(f"its header has no x, y and z: {', '.join(row):.200}. Name the columns with `columns`")
    return Dialect(delimiter, decimal, width, axes, len(lines), header, bool(counts))


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _holds_numbers(cells: list[str]) -> bool:
    return bool(cells) and 2 * sum(map(_is_number, cells)) >= min(len(cells), 5)


def _score(lines: list[str], delimiter: str) -> int:
    """The coordinates that a delimiter finds. Further numbers do not count, since they may lie within a text."""
    return sum(min(sum(map(_is_number, split(line, delimiter))), 3) for line in lines)


def _header(lines: list[str], delimiter: str) -> int | None:
    """The last line before the first point that names x, y and z. A comment must have a name for each column."""
    rows = (split(line, delimiter) for line in lines)
    points = ((index, row) for index, row in enumerate(rows) if sum(map(_is_number, row)) >= 3 and not has_axes(row))
    end, first = next(((i, row) for i, row in points if not is_comment(lines[i], delimiter)), (len(lines), []))
    for index in reversed(range(end)):
        names = header_cells(lines[index], delimiter)
        if has_axes(names) and (not first or len(names) == len(first) or not COMMENT.match(lines[index])):
            return index
    return None
