"""How a delimited text file is laid out, judged from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from pointasnl_tf.clouds.formats.columns import has_axes

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "-nan(ind)")
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?]|#+[,;\t]-?\d)|//|%)\s*")  # Not a spreadsheet's #VALUE! or ####.
_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_DELIMITERS = (";", "\t", "|", ",", " ")  # A space stands for any run of white space. The first wins a tie.


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal: str = "."
    preamble: tuple[str, ...] = ()  # Every line before the first point.
    header_index: int | None = None  # Which of those names the columns.
    count: int | None = None  # What a line that holds only the number of points claims.
    is_text: tuple[bool, ...] = ()  # For each column.

    @property
    def names(self) -> list[str] | None:
        return None if self.header_index is None else _header_cells(self.preamble[self.header_index], self.delimiter)

    def is_number(self, cell: str) -> bool:
        return is_number(cell) and ("," if self.decimal == "." else ".") not in cell


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def sniff(lines: list[str], named_by_user: bool) -> Dialect:
    delimiter = max(_DELIMITERS, key=lambda each: sum(map(_num_numbers, _data_rows(lines, each).values())))
    rows = _data_rows(lines, delimiter)
    if not rows:
        raise ValueError("it holds no rows of numbers")
    start = min(rows)
    width = len(rows[start])
    cells = [cell for row in rows.values() for cell in row if is_number(cell)]
    decimal = "," if sum("," in cell for cell in cells) > sum("." in cell for cell in cells) else "."
    counting = [str(index) for index in range(width)]
    if rows[start] in (counting, ["", *counting[:-1]]) and any(decimal in cell for cell in cells):
        del rows[start]  # The header that pandas gives to columns without names.
        lines = [*lines[:start], "", *lines[start + 1 :]]
        start = min(rows)

    preamble = lines[:start]
    headers = [index for index, line in enumerate(preamble) if has_axes(_header_cells(line, delimiter))]
    headers = [i for i in headers if not COMMENT.match(lines[i]) or len(_header_cells(lines[i], delimiter)) == width]
    count = None
    for index, line in enumerate(preamble):
        row = [] if COMMENT.match(line) else list(filter(None, split(line, delimiter)))
        if len(row) == 1 and row[0].isdecimal() and width > 1:
            count = int(row[0])
        elif row and all(map(is_number, row)):
            raise ValueError(f"line {index + 1} has {len(row)} values, but the lines after it have {width}")
        elif not headers and not named_by_user and len(row) == width and not any(preamble[index + 1 :]):
            raise ValueError(f"its header has no x, y and z: {', '.join(row)}. Name the columns with --columns")
    is_text = tuple(_is_text(column) for column in zip(*rows.values(), strict=True))
    return Dialect(delimiter, decimal, tuple(preamble), headers[-1] if headers else None, count, is_text)


def _header_cells(line: str, delimiter: str) -> list[str]:
    comment = COMMENT.match(line)
    line = line[comment.end() :] if comment else line
    if delimiter == " ":
        line = re.sub(r"\s+(?=[(\[])", "", line)  # `X (m)` is one name.
    return split(line, delimiter)


def _num_numbers(row: list[str]) -> int:
    return sum(map(is_number, row))


def _data_rows(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """By line, the rows of the commonest width that hold a number."""
    rows = {index: split(line, delimiter) for index, line in enumerate(lines) if not COMMENT.match(line)}
    rows = {index: row for index, row in rows.items() if _num_numbers(row) and not has_axes(row)}
    widths = Counter(len(row) for row in rows.values() if 2 * _num_numbers(row) >= min(len(row), 5))
    width = max(widths, key=lambda each: (widths[each], each), default=0)
    return {index: row for index, row in rows.items() if len(row) == width}


def _is_text(cells: tuple[str, ...]) -> bool:
    """Also true of whole numbers that float64 would round, such as times in nanoseconds."""
    present = [cell for cell in cells if cell not in MISSING]
    return 2 * sum(not is_number(cell) or (cell.isdecimal() and len(cell) > 15) for cell in present) > len(present)
