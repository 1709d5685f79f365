"""CSV tables that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable
from pathlib import Path

from pointasnl_tf.clouds import atomic_path


def write_table(path: Path, rows: Iterable[Iterable]) -> None:
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    """Keeps a spreadsheet from taking a name for a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
