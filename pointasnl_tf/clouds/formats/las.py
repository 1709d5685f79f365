"""Reading LAS and LAZ."""

import functools
import io
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import numpy as np
from laspy.vlrs.known import ExtraBytesStruct

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import canonical_name
from pointasnl_tf.clouds.formats import laz
from pointasnl_tf.clouds.formats.columns import row_runs
from pointasnl_tf.clouds.formats.las_crs import stated_unit
from pointasnl_tf.clouds.formats.las_records import (
    LASZIP,
    Record,
    extra_descriptors,
    point_format,
    read_records,
    record_data,
)
from pointasnl_tf.clouds.formats.limits import check_count, check_rest, check_width
from pointasnl_tf.clouds.positions import LazyPositions, Rows
from pointasnl_tf.clouds.units import Unit
from pointasnl_tf.errors import InputError, NoPointsError

LAYOUT = struct.Struct("<HII")  # At byte 94: the header's size, where the points start, and the number of records.
LAYOUT_START = 94
_POSITION = struct.Struct("<iii")  # Every point format starts with it.
_PEEKED_POINTS = 64
_VERSIONS = [(1, minor) for minor in range(6)]


@dataclass(frozen=True)
class LasSource:
    header: laspy.LasHeader  # Without records.
    records: Sequence[Record] = ()
    extended_records: Sequence[Record] = ()
    descriptors: Sequence[ExtraBytesStruct] = ()
    padding: bytes = b""  # Between the records and the points.
    points: laspy.ScaleAwarePointRecord | None = None
    columns: dict[str, Any] | None = None  # Views of `points`, by which the writer tells what is unchanged.
    positions: LazyPositions | None = None

    def subset(self, rows: np.ndarray | slice) -> LasSource:
        return replace(self, points=None, columns=None, positions=None)


def read(path: Path, columns: Sequence[str] | None = None) -> list[PointCloud]:
    size = path.stat().st_size
    with path.open("rb") as file:
        source, points_end = _read_header(file, size)
        header = source.header
        if header.are_points_compressed and header.point_count:
            data = laz.decompress(file, header, record_data(source.records, LASZIP), size)
        else:
            data = _read_points(file, header, points_end)
    if not header.point_count:
        return []
    records = data.view(header.point_format.dtype())
    points = laspy.ScaleAwarePointRecord(records, header.point_format, header.scales, header.offsets)
    fields = dimension_columns(points)
    for name in header.point_format.extra_dimension_names:
        standard = canonical_name(name)
        if name in fields and standard != name and standard in fields and not np.any(fields[standard]):
            fields = {name: fields[name]} | fields  # It stands in for the empty standard field, so takes its name.
    xyz = LazyPositions(len(points), functools.partial(coordinates, points))
    unit = stated_unit([*source.records, *source.extended_records], xyz[len(xyz) // 2 :: len(xyz)][0])
    return [PointCloud(xyz, fields, unit=unit, source=replace(source, points=points, columns=fields, positions=xyz))]


def peek(path: Path) -> tuple[np.ndarray, np.ndarray, Unit | None]:
    """The header's lowest and highest x and y, the positions of a few points from all over the file, and the unit."""
    size = path.stat().st_size
    with path.open("rb") as file:
        source, points_end = _read_header(file, size)
        header, point_size = source.header, source.header.point_format.size
        if not header.point_count:
            raise NoPointsError("it holds no points")
        if header.are_points_compressed:
            starts = laz.chunk_starts(file, header, record_data(source.records, LASZIP), size)
        else:
            check_count(header.point_count, (points_end - header.offset_to_point_data) // point_size)
            rows = np.random.default_rng(0).integers(header.point_count, size=_PEEKED_POINTS)
            starts = (header.offset_to_point_data + point_size * rows).tolist()
        stored = []
        for start in starts[:: len(starts) // _PEEKED_POINTS + 1]:
            file.seek(start)
            stored.append(_POSITION.unpack(file.read(_POSITION.size)))
    sample = np.reshape(stored, (-1, 3)) * header.scales + header.offsets
    unit = stated_unit([*source.records, *source.extended_records], sample[0]) if len(sample) > 1 else None
    return np.array([header.mins[:2], header.maxs[:2]]), sample, unit


def coordinates(points: laspy.ScaleAwarePointRecord, rows: Rows) -> np.ndarray:
    records = np.ndarray(len(points), (np.void, _POSITION.size), points.array, strides=points.array.strides)[rows]
    stored = records[:, None].view("<i4")
    xyz = np.empty(stored.shape)
    for run in row_runs(len(xyz)):
        for axis in range(3):
            xyz[run, axis] = stored[run, axis] * points.scales[axis] + points.offsets[axis]
    return xyz


def dimension_columns(points: laspy.ScaleAwarePointRecord) -> dict[str, Any]:
    """A writable view of each dimension but the coordinates, or of each element where a dimension has several."""
    columns = {}
    for dimension in points.point_format.dimensions[3:]:
        view = points[dimension.name]
        if dimension.num_elements == 1:
            columns[dimension.name] = view
        else:
            columns |= {f"{dimension.name}_{index}": view[:, index] for index in range(dimension.num_elements)}
    return columns


def _read_header(file: BinaryIO, size: int) -> tuple[LasSource, int]:
    """All but the points, and the byte at which they end."""
    start = file.read(LAYOUT_START + LAYOUT.size)
    if len(start) < LAYOUT_START + LAYOUT.size or not start.startswith(b"LASF"):
        raise InputError("it does not start with a LAS header")
    if tuple(start[24:26]) not in _VERSIONS:
        raise InputError(f"it states LAS version {start[24]}.{start[25]}, and only 1.0 to 1.5 are known")
    header_size, points_start, num_records = LAYOUT.unpack_from(start, LAYOUT_START)
    if not len(start) <= header_size <= points_start <= size:
        raise InputError("it is cut off or damaged within its header")
    alone = start[:LAYOUT_START] + LAYOUT.pack(header_size, header_size, 0) + file.read(header_size - len(start))
    header = laspy.LasHeader.read_from(io.BytesIO(alone))
    header.offset_to_point_data = points_start
    if not (header.scales.all() and (np.abs([header.scales, header.offsets]) < 1e15).all()):
        raise InputError(f"its header is damaged: the scales are {header.scales} and the offsets {header.offsets}")
    records = read_records(file, num_records, points_start, is_extended=False)
    padding = file.read(points_start - file.tell())

    points_end, num_extended = size, 0
    if header.number_of_evlrs:
        points_end, num_extended = header.start_of_first_evlr, header.number_of_evlrs
    elif header.start_of_waveform_data_packet_record and not header.global_encoding.waveform_data_packets_external:
        points_end, num_extended = header.start_of_waveform_data_packet_record, 1
    file.seek(min(points_end, size))
    extended = read_records(file, num_extended, size, is_extended=True)

    check_width(header.point_format.num_extra_bytes // 8)
    descriptors = extra_descriptors([*records, *extended], header.point_format.num_extra_bytes)
    version = max(header.version, laspy.header.Version(1, 1))  # laspy cannot write 1.0, whose header is the same.
    header.set_version_and_point_format(version, point_format(header.point_format.id, descriptors))
    header.vlrs.clear()
    return LasSource(header, records, extended, descriptors, padding), points_end


def _read_points(file: BinaryIO, header: laspy.LasHeader, end: int) -> np.ndarray:
    start, point_size = header.offset_to_point_data, header.point_format.size
    check_count(header.point_count, (end - start) // point_size)
    file.seek(start)
    data = np.fromfile(file, np.uint8, header.point_count * point_size)
    if end - start - len(data) >= point_size:
        check_rest(file.read(end - start - len(data)), header.point_count)
    return data
