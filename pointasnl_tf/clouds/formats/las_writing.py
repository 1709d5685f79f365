"""Writing LAS and LAZ. A cloud that came from one keeps its header, its records and every byte that is unchanged."""

import copy
from collections.abc import Iterable, Iterator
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
_RUN = 1_000_000


def write(path: Path, cloud: PointCloud) -> None:
    if not isinstance(cloud.source, LasSource):
        cloud = _for_new_file(cloud)
    source: LasSource = cloud.source
    before = source.columns or {}
    changed = {
        name: np.asarray(column) for name, column in cloud.fields.spelled().items() if column is not before.get(name)
    }
    check_numbers(changed)
    is_moved, points = _is_moved(cloud, source), source.points
    if points is None:
        points = laspy.ScaleAwarePointRecord.zeros(len(cloud), header=source.header)
    source, points, changed = upgraded(source, points, changed)
    source, placed = _placed(source, points, changed)
    layout = point_format(points.point_format.id, source.descriptors)

    def runs() -> Iterator[laspy.ScaleAwarePointRecord]:
        for rows in _runs(len(cloud)):
            columns = {name: values[rows] for name, values in placed.items()}
            yield _with_columns(points[rows], layout, columns, cloud.xyz[rows] if is_moved else None)

    laszip = laz.laszip_record(points, layout) if path.suffix.lower() == ".laz" else None
    with path.open("wb") as file:
        _save(file, source, layout, runs(), laszip)


def _is_moved(cloud: PointCloud, source: LasSource) -> bool:
    if source.points is None or source.positions is None:
        return True
    if cloud.positions is source.positions and source.positions.is_untouched:
        return False
    return not all(np.array_equal(cloud.xyz[rows], coordinates(source.points, rows)) for rows in _runs(len(cloud)))


def _runs(num_points: int) -> list[slice]:
    """Points are written in runs, so that a large file is not in memory twice."""
    return [slice(start, start + _RUN) for start in range(0, num_points, _RUN)]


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


def _placed(
    source: LasSource, points: laspy.ScaleAwarePointRecord, columns: dict[str, np.ndarray]
) -> tuple[LasSource, dict[str, np.ndarray]]:
    """The columns by their dimensions. Those that the format lacks or cannot hold get extra dimensions."""
    existing = dimension_columns(points)
    taken, placed = {*existing, *points.array.dtype.names}, {}
    for name, values in columns.items():
        if name not in existing or not _holds(existing[name], values):
            name = name.encode()[: _MAX_NAME_BYTES - 2].decode(errors="ignore")
            while name in taken or name in placed:
                name = name.capitalize() if name != name.capitalize() else f"{name}_"
        placed[name] = values

    added = [new_descriptor(name, _plain(values)) for name, values in placed.items() if name not in existing]
    return replace(source, descriptors=[*source.descriptors, *added]), placed


def _with_columns(
    points: laspy.ScaleAwarePointRecord,
    layout: laspy.PointFormat,
    columns: dict[str, np.ndarray],
    xyz: np.ndarray | None,
) -> laspy.ScaleAwarePointRecord:
    """A copy of the points in a layout with more extra dimensions, with the columns and perhaps new positions."""
    scaling = {"scales": points.scales, "offsets": points.offsets}
    widened = laspy.ScaleAwarePointRecord.zeros(len(points), point_format=layout, **scaling)
    as_bytes = np.dtype((np.void, points.array.itemsize))
    np.ndarray(len(points), as_bytes, widened.array, strides=widened.array.strides)[:] = points.array.view(as_bytes)
    views = dimension_columns(widened)
    for name, values in columns.items():
        views[name][:] = values.astype(views[name].dtype, copy=False)
    if xyz is not None:
        try:
            widened.x, widened.y, widened.z = xyz.T
        except OverflowError as error:
            raise InputError("the points have moved beyond the reach of the file's scale and offset") from error
    return widened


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


def _save(
    file: BinaryIO,
    source: LasSource,
    layout: laspy.PointFormat,
    runs: Iterable[laspy.ScaleAwarePointRecord],
    laszip: Record | None,
) -> None:
    header = copy.deepcopy(source.header)
    header.point_format = layout
    header.vlrs.clear()
    header.are_points_compressed = laszip is not None
    header.start_of_waveform_data_packet_record = 0
    header.update(laspy.ScaleAwarePointRecord.zeros(0, header=header))
    records, extended = (
        [each for each in group if _is_kept(each)] for group in (source.records, source.extended_records)
    )
    if descriptors := b"".join(map(bytes, source.descriptors)):
        if len(descriptors) > MAX_RECORD_BYTES:
            raise InputError(f"LAS cannot describe {len(source.descriptors):,} extra dimensions; write .ply instead")
        records.append(Record(*EXTRA_BYTES, descriptors, b"Extra Bytes Record"))
    if laszip:
        records.append(laszip)

    def counted() -> Iterator[laspy.ScaleAwarePointRecord]:
        for points in runs:
            (header.grow if header.point_count else header.update)(points)
            yield points

    header.write_to(file, encoding_errors="ignore")
    header_size = file.tell()
    file.writelines([*(record.encode() for record in records), source.padding])
    points_start = file.tell()
    if laszip:
        laz.compress(file, counted(), laszip)
    else:
        file.writelines(points.array.view(np.uint8).data for points in counted())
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
