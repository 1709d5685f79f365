"""The per-point values of a cloud, under names that are the same for every file format."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from pointasnl_tf.clouds.units import meters_in
from pointasnl_tf.errors import InputError

COLOR = ("red", "green", "blue")
NORMAL = ("nx", "ny", "nz")
LONGITUDE = ("longitude", "lon", "long")
EARLIER_CLASSES = "original_classification"  # Where a LAS file's classes move when predictions take their place.
LABEL_NAMES = ("label", "semantic_label", "class", "classification", "category", "seg")  # The likeliest first.

_SPELLINGS = {
    "x": (*LONGITUDE, "easting", "east", "pos_x", "position_x", "x_coord"),
    "y": ("latitude", "lat", "northing", "north", "pos_y", "position_y", "y_coord"),
    "z": ("altitude", "alt", "elev", "elevation", "pos_z", "position_z", "z_coord"),
    "red": ("r", "rf", "diffuse_red"),
    "green": ("g", "gf", "diffuse_green"),
    "blue": ("b", "bf", "diffuse_blue"),
    "nx": ("normal_x",),
    "ny": ("normal_y",),
    "nz": ("normal_z",),
    "color": ("colors", "colour", "colours"),
    "normal": ("normals",),
    "intensity": ("i", "remission", "reflectance", "intensities"),
    "label": ("labels", "label_id"),
    "semantic_label": ("semantic", "semantics", "sem_label", "sem_class", "semantic_labels", "semantic_gt"),
    "class": ("classes", "class_id"),
    "seg": ("segment", "label_seg", "pid"),
}
_CANONICAL = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
_MAX_AXIS_NAME = 12
_TRIPLES = {"color": COLOR, "rgb": COLOR, "normal": NORMAL}


def split_unit(name: str) -> tuple[str, str]:
    """A column's name and what follows it in brackets, or the unit that ends it, as in `z_ft` or `Easting feet`."""
    name = name.strip()
    if name.endswith((")", "]")) and (bracket := re.search(r"(?<=.)[(\[]", name)):
        return name[: bracket.start()].rstrip(" _"), name[bracket.end() : -1]
    for gap in re.finditer(r"[ _/]", name[:_MAX_AXIS_NAME]):
        if _standard_name(name[: gap.start()]) in ("x", "y", "z") and meters_in(name[gap.end() :]):
            return name[: gap.start()], name[gap.end() :]
    return name, ""


@functools.lru_cache(maxsize=1024)
def canonical_name(name: str) -> str:
    """`scalar_Classification` is `classification`, `GpsTime` is `gps_time`, `R` is `red` and `X (m)` is `x`."""
    return _standard_name(split_unit(name)[0])


def _standard_name(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s-]+", "_", name).lower().removeprefix("scalar_")
    return _CANONICAL.get(words, words)


def expand_names(names: Iterable[str]) -> tuple[str, ...]:
    """The names under which a `PointCloud` keeps these fields.

    Args:
        names: Fields in any spelling. `color`, `rgb` and `normal` each stand for three.
    """
    return tuple(part for name in map(canonical_name, names) for part in _TRIPLES.get(name, (name,)))


def first_text(values: np.ndarray) -> str:
    """For a message: the first value of a column of text that is no number, and its row."""
    for row, value in enumerate(values, start=1):
        try:
            float(value or "nan")
        except TypeError, ValueError:
            return f"{str(value)[:80]!r} in row {row:,}"
    return f"numbers as text, such as {str(values[0])[:80]!r}"


class Fields(Mapping[str, np.ndarray]):
    """One-dimensional arrays, found by any spelling of their name and listed by the canonical one.

    A column becomes an array on first use, so packed LAS flags that nobody asks for cost nothing.
    """

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self._columns: dict[str, Any] = {}
        self._spellings: dict[str, str] = {}
        for name, column in columns.spelled().items() if isinstance(columns, Fields) else columns.items():
            column = column if hasattr(column, "shape") else np.asarray(column)
            if len(column.shape) == 1:
                self._add(name, column)
                continue
            if len(column.shape) != 2:
                raise InputError(f"field {name!r} must hold one value or one row a point, not shape {column.shape}")
            width = column.shape[1]
            parts: tuple[str, ...] = (
                _TRIPLES.get(canonical_name(name), ()) if width == 3 else (name,) if width == 1 else ()
            )
            if not parts or any(part in self for part in parts):
                parts = tuple(f"{name}_{index}" for index in range(width))
            for part, values in zip(parts, np.asarray(column).T, strict=True):
                self._add(part, values)

    def _add(self, spelling: str, column: Any) -> None:
        name = canonical_name(spelling)
        if name in self._columns:  # Such as both `intensity` and `reflectance`.
            name = spelling.removeprefix("scalar_")
        while name in self._columns:
            name += "_"
        self._columns[name] = column
        self._spellings[name] = spelling

    def key(self, name: str) -> str:
        """The name under which `name` is, or would be, listed."""
        return name if name in self._columns else canonical_name(name)

    def spelled(self) -> dict[str, Any]:
        """The columns under the names that they came with."""
        return {self._spellings[name]: column for name, column in self._columns.items()}

    def only(self, names: Iterable[str]) -> Fields:
        """Those of these that there are."""
        return Fields({self.spelling(name): self._columns[self.key(name)] for name in names if name in self})

    def spelling(self, name: str) -> str:
        return self._spellings.get(self.key(name), name)

    def __getitem__(self, name: str) -> np.ndarray:
        key = self.key(name)
        column = self._columns[key] = np.asarray(self._columns[key])
        return column

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.key(name) in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)
