"""The Point Cloud Library's PCD."""

import io
import itertools
import re
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pypcd4
from pypcd4 import Encoding, MetaData

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR
from pointasnl_tf.clouds.formats.columns import (
    declared_types,
    from_columns,
    record_columns,
    storable,
    to_columns,
    to_records,
)
from pointasnl_tf.clouds.formats.limits import check_count
from pointasnl_tf.clouds.formats.numbers import narrowed, parse_numbers, write_rows

_PACKED_COLORS = {"rgb": ("blue", "green", "red"), "rgba": ("blue", "green", "red", "alpha")}  # Lowest byte first.
_PADDING = "#$%&~~"  # How pypcd4 starts its names for the fields called `_`.
_MAX_LZF_RATIO = 100


def read(path: Path) -> PointCloud:
    with path.open("rb") as file:
        header = _read_header(file)
        if header.data == Encoding.ASCII:
            columns = _read_text(file, header)
        else:
            check_count(header.points, _room(file, header, path.stat().st_size - file.tell()))
            columns = record_columns(_read_records(file, header))
    if header.data not in (Encoding.ASCII, Encoding.BINARY):
        for name, count in zip(header.fields, header.count, strict=True):
            if count > 1:  # Compressed data keeps a field's values together for each point, which pypcd4 overlooks.
                parts = [f"{name}__{index:04d}" for index in range(count)]
                values = np.concatenate([columns[part] for part in parts]).reshape(-1, count)
                columns.update(zip(parts, values.T, strict=True))
    unpacked: dict[str, np.ndarray] = {}
    for name, values in columns.items():
        if name in _PACKED_COLORS and values.itemsize == 4:
            channels = np.ascontiguousarray(values).view(np.uint8).reshape(-1, 4).T
            unpacked.update(zip(_PACKED_COLORS[name], channels, strict=False))
        elif not name.startswith(_PADDING):
            unpacked[name] = values
    return from_columns(unpacked, source=header)


def write(path: Path, cloud: PointCloud) -> None:
    source = cloud.source if isinstance(cloud.source, MetaData) else None
    like = dict.fromkeys("xyz", np.dtype(np.float32))  # PCL's own point types are float32, so use it if exact.
    if source:
        like = {name: values.dtype for name, values in record_columns(np.empty(0, source.build_dtype())).items()}
    packed = next((name for name in like if name in _PACKED_COLORS), None if source else "rgb")
    columns = to_columns(cloud, like, color_bytes=packed is not None)
    encoding = source.data if source else Encoding.BINARY
    if packed and all(name in cloud for name in COLOR):
        channels = np.zeros((len(cloud), 4), np.uint8)
        for index, name in enumerate(_PACKED_COLORS[packed]):
            channels[:, index] = columns.pop(cloud.fields.spelling(name))
        dtype = np.uint32 if encoding == Encoding.ASCII else like.get(packed, np.float32)  # As PCL writes them.
        columns[packed] = channels.view(dtype)[:, 0]
    columns = {re.sub(r"\W", "_", name): storable(columns[name]) for name in like | columns if name in columns}

    groups = [list(group) for _, group in itertools.groupby(columns, lambda name: re.sub(r"__\d{4}$", "", name))]
    if len(groups) < len(columns) and encoding != Encoding.ASCII:
        encoding = Encoding.BINARY
    types = declared_types(columns, like if encoding == Encoding.ASCII else {})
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
            write_rows(file, columns, " ")
        else:
            pypcd4.PointCloud(header, to_records(columns)).save(file, encoding)


def _read_header(file: BinaryIO) -> MetaData:
    lines = []
    for line in itertools.islice(file, 100):
        lines.append(line.decode(errors="replace").strip())
        if line.startswith(b"DATA"):
            try:
                return MetaData.parse_header(lines)
            except ValueError as error:
                raise ValueError("its header is not that of PCD version 0.7") from error
    raise ValueError("its header has no DATA line")


def _room(file: BinaryIO, header: MetaData, num_bytes: int) -> int:
    """How many points the rest of the file can hold."""
    if header.data != Encoding.BINARY:
        compressed, uncompressed = struct.unpack("<II", file.read(8))
        num_bytes = uncompressed if compressed <= num_bytes - 8 and uncompressed <= _MAX_LZF_RATIO * compressed else 0
    return num_bytes // sum(size * count for size, count in zip(header.size, header.count, strict=True))


def _read_records(file: io.BufferedReader, header: MetaData) -> np.ndarray:
    if header.data == Encoding.BINARY:  # pypcd4 gives a read-only view of bytes, and a copy takes longer than the read.
        return np.fromfile(file, header.build_dtype(), header.points)
    file.seek(0)
    return pypcd4.PointCloud.from_fileobj(file).pc_data


def _read_text(file: BinaryIO, header: MetaData) -> dict[str, np.ndarray]:
    rows = parse_numbers(file.read())
    check_count(header.points, len(rows))
    if rows.shape != (header.points, sum(header.count)):
        raise ValueError(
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
