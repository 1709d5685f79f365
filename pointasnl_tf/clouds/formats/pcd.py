"""The Point Cloud Library's PCD."""

import itertools
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import lzf
import numpy as np
import pypcd4
from pypcd4 import Encoding, MetaData

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR, NORMAL, canonical_name
from pointasnl_tf.clouds.formats.columns import (
    axis_names,
    declared_types,
    from_columns,
    record_columns,
    storable_columns,
    to_columns,
    to_records,
)
from pointasnl_tf.clouds.formats.limits import check_count, check_rest, check_width
from pointasnl_tf.clouds.formats.numbers import narrowed, parse_numbers, write_rows
from pointasnl_tf.errors import InputError

_PACKED_COLORS = ("rgb", "rgba")
_CHANNELS = ("blue", "green", "red", "alpha")  # Lowest byte first.
_NORMALS = dict(zip(NORMAL, ("normal_x", "normal_y", "normal_z"), strict=True))
_PAGE_BYTES = 4096
_PADDING = "#$%&~~"  # How pypcd4 starts its names for the fields called `_`.
_MAX_LZF_RATIO = 100


def read(path: Path, columns: Sequence[str] | None = None) -> list[PointCloud]:
    with path.open("rb") as file:
        header = _read_header(file)
        if not header.points:
            return []
        if header.data == Encoding.ASCII:
            stored = _read_text(file, header)
        else:
            start = file.tell()
            check_count(header.points, _room(file, header, path.stat().st_size - start))
            file.seek(start)
            stored = (_read_binary if header.data == Encoding.BINARY else _read_compressed)(file, header)
    unpacked: dict[str, np.ndarray] = {}
    for name, values in stored.items():
        if name in _PACKED_COLORS and values.itemsize == 4:
            channels = np.ascontiguousarray(values).view(np.uint8).reshape(-1, 4).T
            has_alpha = name == "rgba" or channels[3].any()
            unpacked.update(zip(_CHANNELS if has_alpha else _CHANNELS[:3], channels, strict=False))
        elif not name.startswith(_PADDING):
            unpacked[name] = values
    return [from_columns(unpacked, source=header)]


def write(path: Path, cloud: PointCloud) -> None:
    source = cloud.source if isinstance(cloud.source, MetaData) else None
    like = dict.fromkeys("xyz", np.dtype(np.float32))  # PCL's own point types are float32, so use it if exact.
    if source:
        like = {name: values.dtype for name, values in record_columns(np.empty(0, source.build_dtype())).items()}
    packed = next((name for name in like if name in _PACKED_COLORS), None if source else "rgb")
    columns = to_columns(cloud, like, color_bytes=packed is not None)
    encoding = source.data if source else Encoding.BINARY
    if any(columns[name].itemsize > like[name].itemsize for name in axis_names(like)):
        encoding = Encoding.ASCII  # Open3D takes binary coordinates of 8 bytes for zeros.
    if packed and all(name in cloud for name in COLOR):
        channels = np.zeros((len(cloud), 4), np.uint8)
        for index, name in enumerate(_CHANNELS):
            if name in cloud and columns[cloud.fields.spelling(name)].dtype == np.uint8:
                channels[:, index] = columns.pop(cloud.fields.spelling(name))
        dtype = np.uint32 if encoding == Encoding.ASCII else like.get(packed, np.float32)  # As PCL writes them.
        columns[packed] = channels.view(dtype)[:, 0]
    columns = storable_columns({name: columns[name] for name in like | columns if name in columns})
    columns = {name if name in like else _field_name(name): values for name, values in columns.items()}

    groups = [list(group) for _, group in itertools.groupby(columns, lambda name: re.sub(r"__\d{4}$", "", name))]
    if len(groups) < len(columns) and encoding != Encoding.ASCII:
        encoding = Encoding.BINARY
    types = declared_types(columns, like if source and source.data == Encoding.ASCII else {})
    header = MetaData(
        fields=tuple(group[0].removesuffix("__0000") for group in groups),
        size=tuple(types[group[0]].itemsize for group in groups),
        type=tuple(types[group[0]].kind.upper() for group in groups),  # type: ignore[misc]
        count=tuple(map(len, groups)),
        points=len(cloud),
        width=len(cloud),
    )
    if source:
        header = header.derive(width=source.width, height=source.height, viewpoint=source.viewpoint)
    with path.open("wb") as file:
        if encoding == Encoding.ASCII:  # pypcd4 would round to ten decimals.
            file.write(header.compose_header(encoding).encode())
            write_rows(file, columns)
        else:
            pypcd4.PointCloud(header, to_records(columns)).save(file, encoding)


def _field_name(name: str) -> str:
    return _NORMALS.get(canonical_name(name)) or re.sub(r"\W", "_", name)


def _read_header(file: BinaryIO) -> MetaData:
    """Of any version. Those before 0.7 may lack the counts, the grid and the viewpoint."""
    entries = {}
    for line in itertools.islice(file, 100):
        key, *values = line.decode(errors="replace").split() or ["#"]
        entries[key.lower()] = values
        if key == "DATA":
            break
    else:
        raise InputError("its header has no DATA line")
    try:
        names = entries.get("fields") or entries["columns"]
        grid: dict[str, int] = {key: int(entries[key][0]) for key in ("points", "width", "height") if key in entries}
        num_points = grid["points"] if "points" in grid else grid["width"] * grid.get("height", 1)
        described: dict[str, Any] = {
            "fields": [f"{_PADDING}{index}" if name == "_" else name for index, name in enumerate(names)],
            "size": entries.get("size", [4] * len(names)),
            "type": entries.get("type", ["F"] * len(names)),
            "count": entries.get("count", [1] * len(names)),
        }
        if any(len(values) != len(names) for values in described.values()):
            raise InputError("unequal lengths")
        described |= {"viewpoint": entries["viewpoint"]} if "viewpoint" in entries else {}
        described |= {"points": num_points, "width": num_points, "data": entries["data"][0], **grid}
        header = MetaData(**described)
    except (IndexError, KeyError, ValueError) as error:
        raise InputError("its header is damaged: FIELDS, SIZE, TYPE, COUNT, POINTS and DATA do not fit") from error
    check_width(sum(header.count))
    return header


def _room(file: BinaryIO, header: MetaData, num_bytes: int) -> int:
    """How many points the rest of the file can hold."""
    if header.data != Encoding.BINARY:
        compressed, uncompressed = _compressed_sizes(file)
        num_bytes = uncompressed if compressed <= num_bytes - 8 and uncompressed <= _MAX_LZF_RATIO * compressed else 0
    return num_bytes // sum(size * count for size, count in zip(header.size, header.count, strict=True))


def _read_binary(file: BinaryIO, header: MetaData) -> dict[str, np.ndarray]:
    records = np.fromfile(file, header.build_dtype(), header.points)
    if len(rest := file.read()) > _PAGE_BYTES:  # PCL pads its files to whole pages, with anything.
        check_rest(rest, header.points)
    return record_columns(records)


def _read_compressed(file: BinaryIO, header: MetaData) -> dict[str, np.ndarray]:
    """Each field's values lie together, for all points."""
    dtype = header.build_dtype()
    data = lzf.decompress(file.read(_compressed_sizes(file)[0]), header.points * dtype.itemsize)
    if data is None or len(data) != header.points * dtype.itemsize:
        raise InputError(f"its compressed data is damaged, or does not hold {header.points:,} points")
    names, start = list(dtype.names or ()), 0
    columns: dict[str, np.ndarray] = {}
    for count in header.count:
        parts, names = names[:count], names[count:]
        values = np.frombuffer(data, dtype[parts[0]], header.points * count, start)
        columns.update(zip(parts, values.reshape(-1, count).T.copy(), strict=True))
        start += values.nbytes
    return columns


def _compressed_sizes(file: BinaryIO) -> tuple[int, int]:
    return struct.unpack("<II", file.read(8))


def _read_text(file: BinaryIO, header: MetaData) -> dict[str, np.ndarray]:
    rows = parse_numbers(file.read())
    check_count(header.points, len(rows))
    if rows.shape != (header.points, sum(header.count)):
        raise InputError(
            f"its header gives {header.points} rows of {sum(header.count)} values, but it has {rows.shape}"
        )
    dtype = header.build_dtype()
    columns = {}
    for name, values in zip(dtype.names or (), rows.T, strict=True):
        if name in _PACKED_COLORS:  # Written as a whole number, or as the float that has the same bits.
            columns[name] = values.astype(np.uint32 if ((values % 1 == 0) & (values >= 0)).all() else np.float32)
        else:
            columns[name] = narrowed(values, dtype[name])
    return columns
