"""Writing LAS and LAZ. A cloud that came from one keeps its header, its records and every byte that is unchanged."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR
from pointasnl_tf.clouds.formats import laz
from pointasnl_tf.clouds.formats.columns import check_numbers, scaled_colors, storable
from pointasnl_tf.clouds.formats.las import LAYOUT, LAYOUT_START, LasSource, coordinates, dimension_columns
from pointasnl_tf.clouds.formats.las_formats import new_header, upgraded
from pointasnl_tf.clouds.formats.las_records import (
    EXTRA_BYTES,
    LASZIP,
    MAX_RECORD_BYTES,
    WAVEFORMS,
    Record,
    new_descriptor,
    point_format,
)
from pointasnl_tf.errors import InputError

_MAX_NAME_BYTES = 32


def write(path: Path, cloud: PointCloud) -> None:
    if not isinstance(cloud.source, LasSource):
        cloud = _for_new_file(cloud)
    source: LasSource = cloud.source
    before = source.columns or {}
    changed = {
        name: np.asarray(column) for name, column in cloud.fields.spelled().items() if column is not before.get(name)
    }
    check_numbers(changed)
    moved = source.points is None or not np.array_equal(cloud.xyz, coordinates(source.points))

    points = source.points
    if points is None:
        points = laspy.ScaleAwarePointRecord.zeros(len(cloud), header=source.header)
    if changed or moved:
        source, points = _with_columns(*upgraded(source, points, changed))
    if moved and len(cloud):
        try:
            points.x, points.y, points.z = cloud.xyz.T
        except OverflowError as error:
            raise InputError("the points have moved beyond the reach of the file's scale and offset") from error
    with path.open("wb") as file:
        _save(file, source, points, is_compressed=path.suffix.lower() == ".laz")


def _for_new_file(cloud: PointCloud) -> PointCloud:
    finite = np.asarray(np.isfinite(cloud.xyz).all(axis=1))
    header = new_header(cloud.xyz[finite], has_color=all(name in cloud for name in COLOR))
    columns = {name: storable(values) for name, values in cloud.fields.items()}
    if all(name in cloud for name in COLOR):
        columns.update(zip(COLOR, scaled_colors(cloud, np.uint16).T, strict=True))
    for name in ("return_number", "number_of_returns"):  # Readers take 0 for a fault.
        columns.setdefault(name, np.ones(len(cloud), np.uint8))
    if not finite.all():  # LAS has no NaN, and `withheld` is its word for a point that is not there.
        columns["withheld"] = ~finite | (columns.get("withheld", 0) != 0)
    xyz = np.where(finite[:, None], cloud.xyz, cloud.xyz[finite][:1] if finite.any() else 0)
    return PointCloud(xyz, columns, source=LasSource(header))


def _with_columns(
    source: LasSource, points: laspy.ScaleAwarePointRecord, columns: dict[str, np.ndarray]
) -> tuple[LasSource, laspy.ScaleAwarePointRecord]:
    """A copy of the points with `columns` set. Those that the format lacks or cannot hold become extra dimensions."""
    existing = dimension_columns(points)
    taken, placed = {*existing, *points.array.dtype.names}, {}
    for name, values in columns.items():
        if name not in existing or not _holds(existing[name], values):
            name = name.encode()[: _MAX_NAME_BYTES - 2].decode(errors="ignore")
            while name in taken or name in placed:
                name = name.capitalize() if name != name.capitalize() else f"{name}_"
        placed[name] = values

    added = [new_descriptor(name, _plain(values)) for name, values in placed.items() if name not in existing]
    source = replace(source, descriptors=[*source.descriptors, *added])
    widened = laspy.ScaleAwarePointRecord.zeros(
        len(points),
        point_format=point_format(points.point_format.id, source.descriptors),
        scales=points.scales,
        offsets=points.offsets,
    )
    as_bytes = np.dtype((np.void, points.array.itemsize))
    np.ndarray(len(points), as_bytes, widened.array, strides=widened.array.strides)[:] = points.array.view(as_bytes)
    views = dimension_columns(widened)
    for name, values in placed.items():
        views[name][:] = values.astype(views[name].dtype, copy=False)
    return source, widened


def _plain(values: np.ndarray) -> np.dtype:
    return np.dtype(np.uint8) if values.dtype == bool else values.dtype.newbyteorder("<")


def _holds(view: Any, values: np.ndarray) -> bool:
    if view.dtype.kind == "f":
        return True
    highest = getattr(view, "max_value_allowed", np.iinfo(view.dtype).max)
    whole = values.dtype.kind != "f" or bool((values == np.rint(values)).all())
    return (
        whole and np.iinfo(view.dtype).min <= values.min(initial=0).item() and values.max(initial=0).item() <= highest
    )


def _save(file: BinaryIO, source: LasSource, points: laspy.ScaleAwarePointRecord, is_compressed: bool) -> None:
    header = copy.deepcopy(source.header)
    header.point_format = points.point_format
    header.vlrs.clear()
    header.are_points_compressed = is_compressed
    header.start_of_waveform_data_packet_record = 0
    header.update(points)
    records, extended = (
        [each for each in group if _is_kept(each)] for group in (source.records, source.extended_records)
    )
    if descriptors := b"".join(map(bytes, source.descriptors)):
        if len(descriptors) > MAX_RECORD_BYTES:
            raise InputError(f"LAS cannot describe {len(source.descriptors):,} extra dimensions; write .ply instead")
        records.append(Record(*EXTRA_BYTES, descriptors, b"Extra Bytes Record"))
    if is_compressed:
        records.append(laz.laszip_record(points))

    header.write_to(file, encoding_errors="ignore")
    header_size = file.tell()
    file.writelines([*(record.encode() for record in records), source.padding])
    points_start = file.tell()
    if is_compressed:
        laz.compress(file, points, records[-1])
    else:
        file.write(points.array.view(np.uint8).data)
    header.number_of_evlrs, header.start_of_first_evlr = len(extended), file.tell() if extended else 0
    for record in extended:
        if record.kind == WAVEFORMS or header.version.minor == 3:  # LAS 1.3 has no other extended record.
            header.start_of_waveform_data_packet_record = file.tell()
        file.write(record.encode(is_extended=True))
    file.seek(0)
    header.write_to(file, encoding_errors="ignore")
    file.seek(LAYOUT_START)
    file.write(LAYOUT.pack(header_size, points_start, len(records)))


def _is_kept(record: Record) -> bool:
    """Two kinds are written anew, and the byte offsets in COPC's index no longer hold."""
    return record.kind not in (EXTRA_BYTES, LASZIP) and record.kind[0] != b"copc"
