"""Between clouds and named columns, which is what most formats hold."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR, LONGITUDE, canonical_name
from pointasnl_tf.clouds.formats.numbers import narrowed
from pointasnl_tf.clouds.units import METERS_PER_UNIT, Unit

_ROWS_IN_CACHE = 16384


def row_runs(num_rows: int) -> list[slice]:
    """Runs of rows that stay in the cache while their columns are copied one by one."""
    return [slice(start, start + _ROWS_IN_CACHE) for start in range(0, num_rows, _ROWS_IN_CACHE)]


def has_axes(names: Collection[str]) -> bool:
    return {"x", "y", "z"} <= set(map(canonical_name, names))


def axis_names(names: Collection[str]) -> list[str]:
    """How x, y and z are spelled among `names`."""
    if not has_axes(names):
        raise ValueError(f"it has no x, y and z among its columns: {', '.join(names) or 'none'}")
    plainest_first = sorted(names, key=lambda name: name.lower()[:1] not in ("x", "y", "z"))
    return [next(name for name in plainest_first if canonical_name(name) == axis) for axis in "xyz"]


def from_columns(columns: Mapping[str, np.ndarray], **attributes: Any) -> PointCloud:
    axes = axis_names(columns)
    xyz = np.empty((len(columns[axes[0]]), 3))
    for rows in row_runs(len(xyz)):
        for index, name in enumerate(axes):
            xyz[rows, index] = columns[name][rows]
    fields = {name: values for name, values in columns.items() if name not in axes}
    return PointCloud(xyz, fields, unit=_unit_in_names(axes), **attributes)


def _unit_in_names(axes: list[str]) -> Unit | None:
    """What names such as `X (mm)`, `z_ft` or `longitude` state."""
    x_words, _, z_words = (re.findall(r"[a-z]+", name.lower()) for name in axes)
    horizontal, vertical = METERS_PER_UNIT.get(x_words[-1]), METERS_PER_UNIT.get(z_words[-1])
    if x_words[0] in LONGITUDE:
        return Unit(None, vertical or 1.0)
    return Unit(horizontal, vertical or horizontal) if horizontal else None


def record_columns(records: np.ndarray) -> dict[str, np.ndarray]:
    return {name: records[name] for name in records.dtype.names or ()}


def to_columns(
    cloud: PointCloud, like: Mapping[str, np.dtype] | None = None, color_bytes: bool = False
) -> dict[str, np.ndarray]:
    """All of a cloud's columns. `like` gives the spelling, order and coordinate type of the file that it came from."""
    if color_bytes and all(name in cloud for name in COLOR):
        cloud = cloud.with_fields(**dict(zip(COLOR, scaled_colors(cloud, np.uint8).T, strict=True)))
    fields = {cloud.fields.spelling(name) if like else name: values for name, values in cloud.fields.items()}
    if not like:
        return dict(zip("xyz", cloud.xyz.T, strict=True)) | fields
    axes = axis_names(like)
    xyz = narrowed(cloud.xyz, np.result_type(*(like[name] for name in axes)))
    fields.update(zip(axes, xyz.T, strict=True))
    return {name: fields[name] for name in like if name in fields} | fields


def declared_types(columns: Mapping[str, np.ndarray], like: Mapping[str, np.dtype]) -> dict[str, np.dtype]:
    """The types for the header of a text encoding, in which `float` stays `float` however many digits follow."""
    return {
        name: like[name] if name in like and like[name].kind == values.dtype.kind == "f" else values.dtype
        for name, values in columns.items()
    }


def check_numbers(columns: Mapping[str, np.ndarray]) -> None:
    for name, values in columns.items():
        if values.dtype.kind not in "biuf":
            raise ValueError(f"field {name!r} holds text, which only a text file can keep")


def to_records(columns: Mapping[str, np.ndarray], byte_order: Any = "<") -> np.ndarray:
    """The columns interleaved, as binary formats store them."""
    check_numbers(columns)
    types = [(name, values.dtype.newbyteorder(byte_order), values.shape[1:]) for name, values in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), types)
    for rows in row_runs(len(records)):
        for name, values in columns.items():
            records[name][rows] = values[rows]
    return records


def storable(values: np.ndarray) -> np.ndarray:
    """The values in a type that PLY and PCD readers know, which excludes bool, float16 and 64-bit integers."""
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        low, high = int(values.min(initial=0)), int(values.max(initial=0))
        if low >= -(2**31) and high < 2**31:
            return values.astype(np.int32)
        return values.astype(np.float64) if max(-low, high) <= 2**53 else values
    if values.dtype in (np.bool_, np.float16):
        return values.astype(np.uint8 if values.dtype == np.bool_ else np.float32)
    return values


def scaled_colors(cloud: PointCloud, dtype: type[np.unsignedinteger]) -> np.ndarray:
    """(N, 3) colours over the whole range of `dtype`."""
    return np.rint(cloud.features(COLOR).clip(0, 1) * np.iinfo(dtype).max).astype(dtype)
