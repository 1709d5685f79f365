"""Reading LAS and LAZ."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import lazrs
import numpy as np
from laspy.vlrs.vlrlist import VLRList

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import canonical_name
from pointasnl_tf.clouds.formats.columns import row_runs
from pointasnl_tf.clouds.formats.las_crs import stated_unit
from pointasnl_tf.clouds.formats.limits import check_count

_VLR_SIZE, _EVLR_SIZE = 54, 60
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # By point format. Each extra byte is one more.


@dataclass(frozen=True)
class LasSource:
    header: laspy.LasHeader
    points: laspy.ScaleAwarePointRecord | None
    columns: dict[str, Any]  # Views of `points`, by which the writer tells what is unchanged.

    @property
    def for_subset(self) -> "LasSource":
        return LasSource(self.header, None, {})


def read(path: Path) -> PointCloud:
    with path.open("rb") as file:
        header = _read_header(file, path.stat().st_size)
        file.seek(0)
        try:
            las = laspy.read(file, closefd=False)
        except BaseException as error:
            if isinstance(error, lazrs.LazrsError) or type(error).__name__ == "PanicException":
                raise ValueError(f"its compressed points are cut off or damaged ({error})") from error
            raise
        if header.version.minor == 3 and header.start_of_waveform_data_packet_record:  # laspy passes these over.
            file.seek(header.start_of_waveform_data_packet_record)
            las.header.evlrs = VLRList.read_from(file, 1, extended=True)
    columns = dimension_columns(las.points)
    for name in las.point_format.extra_dimension_names:
        standard = canonical_name(name)
        if name in columns and standard != name and standard in columns and not np.any(columns[standard]):
            columns = {name: columns[name]} | columns  # It stands in for the empty standard field, so takes its name.
    source = LasSource(las.header, las.points, columns)
    return PointCloud(coordinates(las.points), columns, unit=stated_unit(las.header), source=source)


def coordinates(points: laspy.ScaleAwarePointRecord) -> np.ndarray:
    xyz = np.empty((len(points), 3))
    for rows in row_runs(len(xyz)):
        for axis, name in enumerate("XYZ"):
            xyz[rows, axis] = points.array[name][rows] * points.scales[axis] + points.offsets[axis]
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


def _read_header(file: BinaryIO, size: int) -> laspy.LasHeader:
    """laspy and lazrs believe every count, and hang or abort on a wrong one, so each is checked first."""
    start = file.read(104)
    if len(start) < 104 or not start.startswith(b"LASF"):
        raise ValueError("it does not start with a LAS header")
    points_start, num_vlrs = struct.unpack_from("<II", start, 96)
    if not num_vlrs * _VLR_SIZE <= points_start <= size:
        raise ValueError("it is cut off or damaged within its header")
    file.seek(0)
    header = laspy.LasHeader.read_from(file)
    if not (header.scales.all() and (np.abs([header.scales, header.offsets]) < 1e15).all()):
        raise ValueError(f"its header is damaged: the scales are {header.scales} and the offsets {header.offsets}")
    points_end = header.start_of_first_evlr if header.number_of_evlrs else size
    if header.are_points_compressed and header.point_count:
        check_count(header.point_count, _compressed_room(file, header, size))
    else:
        check_count(header.point_count, (min(points_end, size) - points_start) // header.point_format.size)
    for _ in range(header.number_of_evlrs):
        file.seek(min(points_end + 20, size))
        points_end += _EVLR_SIZE + int.from_bytes(file.read(8), "little")
        if points_end > size:
            raise ValueError("it is cut off within the records that follow its points")
    return header


def _compressed_room(file: BinaryIO, header: laspy.LasHeader, size: int) -> int:
    """The most points that the chunks of a LAZ file can hold."""
    file.seek(header.offset_to_point_data)
    table_start = int.from_bytes(file.read(8), "little", signed=True)
    if table_start == -1:  # A writer that could not seek puts it last.
        file.seek(size - 8)
        table_start = int.from_bytes(file.read(8), "little", signed=True)
    if header.offset_to_point_data < table_start <= size - 8:
        file.seek(table_start + 4)
        if int.from_bytes(file.read(4), "little") <= size // header.point_format.size:
            file.seek(header.offset_to_point_data)
            vlr = lazrs.LazVlr(header.vlrs[header.vlrs.index("LasZipVlr")].record_data)
            chunks = lazrs.read_chunk_table(file, vlr)
            if vlr.item_size() == header.point_format.size and sum(length for _, length in chunks) <= size:
                _check_layers(file, header, [length for _, length in chunks])
                return sum(count for count, _ in chunks)
    raise ValueError("it is cut off or damaged: the table of its compressed chunks is missing")


def _check_layers(file: BinaryIO, header: laspy.LasHeader, chunk_lengths: list[int]) -> None:
    """In the newer formats a chunk is one raw point, a count, and the sizes of its layers, which lazrs allocates."""
    point_format, start = header.point_format, header.offset_to_point_data + 8
    for length in filter(None, chunk_lengths if point_format.id in _LAYERS else []):
        file.seek(start + point_format.size + 4)
        sizes = file.read(4 * (_LAYERS[point_format.id] + point_format.num_extra_bytes))
        if np.frombuffer(sizes, "<u4", len(sizes) // 4).sum() > length:
            raise ValueError("its compressed points are damaged")
        start += length
