"""Between clouds and named columns, which is what most formats hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR, canonical_name

_ROWS_IN_CACHE = 16384


def axis_names(names: "Mapping[str, Any] | list[str] | tuple[str, ...]") -> list[str]:
    """How x, y and z are spelled among `names`."""
    spellings = {canonical_name(name): name for name in reversed(list(names))}
    spellings |= {name.lower(): name for name in names if name.lower() in ("x", "y", "z")}
    if not {"x", "y", "z"} <= spellings.keys():
        raise ValueError(f"it has no x, y and z among its columns: {', '.join(names) or 'none'}")
    return [spellings[axis] for axis in "xyz"]


def from_columns(columns: Mapping[str, np.ndarray], **attributes: Any) -> PointCloud:
    axes = axis_names(columns)
    xyz = np.empty((len(columns[axes[0]]), 3))
    for index, name in enumerate(axes):
        xyz[:, index] = columns[name]
    return PointCloud(xyz, {name: values for name, values in columns.items() if name not in axes}, **attributes)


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
    for name, values in zip(axis_names(like), cloud.xyz.T, strict=True):
        with np.errstate(invalid="ignore", over="ignore"):
            narrow = values.astype(like[name], copy=False)
        exact = narrow is values or (narrow == values).all() or np.array_equal(narrow, values, equal_nan=True)
        fields[name] = narrow if exact else values
    return {name: fields[name] for name in like if name in fields} | fields


def to_records(columns: Mapping[str, np.ndarray], byte_order: str = "<") -> np.ndarray:
    """The columns interleaved, as binary formats store them."""
    for name, values in columns.items():
        if values.dtype.kind not in "biuf":
            raise ValueError(f"field {name!r} holds text, which only a text file can keep")
    types = [(name, values.dtype.newbyteorder(byte_order)) for name, values in columns.items()]  # type: ignore[arg-type]
    records = np.empty(len(next(iter(columns.values()))), types)
    for start in range(0, len(records), _ROWS_IN_CACHE):
        rows = slice(start, start + _ROWS_IN_CACHE)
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
