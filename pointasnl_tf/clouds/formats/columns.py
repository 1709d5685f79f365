"""Between clouds and named columns, which is what most formats hold."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR, LONGITUDE, canonical_name, split_unit
from pointasnl_tf.clouds.formats.limits import check_width
from pointasnl_tf.clouds.formats.numbers import narrowed
from pointasnl_tf.clouds.units import Unit, meters_in
from pointasnl_tf.errors import InputError

_ROWS_IN_CACHE = 16384


def row_runs(num_rows: int) -> list[slice]:
    """Runs of rows that stay in the cache while their columns are copied one by one."""
    return [slice(start, start + _ROWS_IN_CACHE) for start in range(0, num_rows, _ROWS_IN_CACHE)]


def has_axes(names: Collection[str]) -> bool:
    return {"x", "y", "z"} <= set(map(canonical_name, names))


def axis_names(names: Collection[str]) -> list[str]:
    """How x, y and z are spelled among `names`."""
    if not has_axes(names):
        raise InputError(f"it has no x, y and z among its columns: {', '.join(names) or 'none'}")
    plainest_first = sorted(names, key=lambda name: name.lower()[:1] not in ("x", "y", "z"))
    return [next(name for name in plainest_first if canonical_name(name) == axis) for axis in "xyz"]


def from_columns(columns: Mapping[str, np.ndarray], **attributes: Any) -> PointCloud:
    axes = axis_names(columns)
    check_width(len(columns))
    xyz = np.empty((len(columns[axes[0]]), 3))
    for rows in row_runs(len(xyz)):
        for index, name in enumerate(axes):
            xyz[rows, index] = columns[name][rows]
    fields = {name: values for name, values in columns.items() if name not in axes}
    return PointCloud(xyz, fields, unit=unit_in_names(axes), **attributes)


def unit_in_names(axes: list[str]) -> Unit | None:
    """What names such as `X (mm)`, `z_ft` or `longitude` state. A unit that stands only once holds for all three."""
    names, units = zip(*map(split_unit, axes), strict=True)
    x, y, z = map(meters_in, units)
    if x and y and x != y:
        raise InputError(f"its columns {axes[0]!r} and {axes[1]!r} have different units")
    if names[0].lower() in LONGITUDE or units[0].lower().startswith(("deg", "°")):
        return Unit(None, z or 1.0)
    horizontal = x or y or z
    return Unit(horizontal, z or horizontal) if horizontal else None


def record_columns(records: np.ndarray) -> dict[str, np.ndarray]:
    return {name: records[name] for name in records.dtype.names or ()}


def to_columns(
    cloud: PointCloud, like: Mapping[str, np.dtype] | None = None, color_bytes: bool = False
) -> dict[str, np.ndarray]:
    """All of a cloud's columns. `like` gives the spelling, order and coordinate type of the file that it came from."""
    if color_bytes and all(name in cloud for name in COLOR):
        cloud = cloud.with_fields(**dict(zip(COLOR, scaled_colors(cloud, np.uint8).T, strict=True)))
    if not like:
        return distinct_names(dict(zip("xyz", cloud.xyz.T, strict=True)), cloud.fields)
    fields = {cloud.fields.spelling(name): values for name, values in cloud.fields.items()}
    axes = axis_names(like)
    xyz = narrowed(cloud.xyz, np.result_type(*(like[name] for name in axes)))
    fields.update(zip(axes, xyz.T, strict=True))
    return distinct_names({name: fields.pop(name) for name in like if name in fields}, fields)


def distinct_names(columns: dict[str, np.ndarray], added: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """`columns` and then `added`, whose names get a trailing _ where they differ only in case: PDAL refuses that."""
    taken = set(map(str.lower, columns))
    for name, values in added.items():
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        columns[name] = values
    return columns


def declared_types(columns: Mapping[str, np.ndarray], like: Mapping[str, np.dtype]) -> dict[str, np.dtype]:
    """The types for the header of a text encoding, in which `float` stays `float` however many digits follow."""
    return {
        name: like[name] if name in like and like[name].kind == values.dtype.kind == "f" else values.dtype
        for name, values in columns.items()
    }


def check_numbers(columns: Mapping[str, np.ndarray]) -> None:
    for name, values in columns.items():
        if values.dtype.kind not in "biuf":
            raise InputError(f"field {name!r} holds text, which only a text file can keep")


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
    """The values in a type that all readers know, if one holds them: none of bool, float16 and 64-bit integers."""
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        low, high = int(values.min(initial=0)), int(values.max(initial=0))
        if low >= -(2**31) and high < 2**31:
            return values.astype(np.int32)
        return values.astype(np.float64) if max(-low, high) <= 2**53 else values
    if values.dtype in (np.bool_, np.float16):
        return values.astype(np.uint8 if values.dtype == np.bool_ else np.float32)
    return values


def storable_columns(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each column as `storable` gives it. Whole numbers that only 64 bits hold become two columns of 32."""
    check_numbers(columns)
    stored = {}
    for name, values in columns.items():
        values = storable(values)
        if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
            stored[f"{name}_high"] = (values >> 32).astype(f"{values.dtype.kind}4")
            stored[f"{name}_low"] = values.astype(np.uint32)
        else:
            stored[name] = values
    return stored


def scaled_colors(cloud: PointCloud, dtype: type[np.unsignedinteger]) -> np.ndarray:
    """(N, 3) colours over the whole range of `dtype`."""
    return np.rint(cloud.features(COLOR).clip(0, 1) * np.iinfo(dtype).max).astype(dtype)
