"""Writing LAS and LAZ. A cloud that came from one keeps its header, its records and every byte that is unchanged."""

import copy
import struct
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from laspy.vlrs.vlrlist import VLRList

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR
from pointasnl_tf.clouds.formats.columns import check_numbers, scaled_colors, storable
from pointasnl_tf.clouds.formats.las import LasSource, coordinates, dimension_columns
from pointasnl_tf.clouds.formats.las_formats import new_header, upgraded

_MAX_NAME_BYTES = 32
_WAVEFORM_RECORD, _WAVEFORM_POINTER = 65535, 227


def write(path: Path, cloud: PointCloud) -> None:
    if not isinstance(cloud.source, LasSource):
        cloud = _for_new_file(cloud)
    source: LasSource = cloud.source
    spelled = cloud.fields.spelled().items()
    changed = {name: np.asarray(column) for name, column in spelled if column is not source.columns.get(name)}
    check_numbers(changed)
    moved = source.points is None or not np.array_equal(cloud.xyz, coordinates(source.points))

    header, points = copy.deepcopy(source.header), source.points
    if points is None:
        points = laspy.ScaleAwarePointRecord.zeros(len(cloud), header=header)
    if changed or moved:
        header, points = _with_columns(header, points, changed)
    if moved:
        try:
            points.x, points.y, points.z = cloud.xyz.T
        except OverflowError as error:
            raise ValueError("the points have moved beyond the reach of the file's scale and offset") from error
    _save(path, header, points)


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
    return PointCloud(xyz, columns, source=LasSource(header, None, {}))


def _with_columns(
    header: laspy.LasHeader, points: laspy.ScaleAwarePointRecord, columns: dict[str, np.ndarray]
) -> tuple[laspy.LasHeader, laspy.ScaleAwarePointRecord]:
    """A copy of the points with `columns` set. Those that the format lacks or cannot hold become extra dimensions."""
    header, points, columns = upgraded(header, points, columns)
    existing = dimension_columns(points)
    placed = {}
    for name, values in columns.items():
        if name not in existing or not _holds(existing[name], values):
            name = name.encode()[: _MAX_NAME_BYTES - 2].decode(errors="ignore")
            while name in existing or name in placed:
                name = name.capitalize() if name != name.capitalize() else f"{name}_"
        placed[name] = values

    described = [each for record in header.vlrs.get("ExtraBytesVlr") for each in record.extra_bytes_structs]
    if extras := [laspy.ExtraBytesParams(name, _plain(placed[name])) for name in placed if name not in existing]:
        header.add_extra_dims(extras)
        header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[: len(described)] = described  # Keeps no-data values.
    widened = laspy.ScaleAwarePointRecord.zeros(len(points), header=header)
    as_bytes = np.dtype((np.void, points.array.itemsize))
    np.ndarray(len(points), as_bytes, widened.array, strides=widened.array.strides)[:] = points.array.view(as_bytes)
    views = dimension_columns(widened)
    for name, values in placed.items():
        views[name][:] = values.astype(views[name].dtype, copy=False)
    return header, widened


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


def _save(path: Path, header: laspy.LasHeader, points: laspy.ScaleAwarePointRecord) -> None:
    # COPC's index gives byte offsets, which no longer hold.
    for record in header.vlrs.get_by_id("copc"):
        header.vlrs.remove(record)
    evlrs = [record for record in header.evlrs or [] if record.user_id != "copc"]
    evlrs.sort(key=lambda record: record.record_id != _WAVEFORM_RECORD)
    if header.version.minor == 0 or (header.version.minor == 3 and evlrs):  # laspy can write neither.
        header.set_version_and_point_format(laspy.header.Version(1, 4 if evlrs else 1), header.point_format)
    compress = path.suffix.lower() == ".laz"
    with path.open("wb+") as file:
        with laspy.LasWriter(file, header, compress, closefd=False, encoding_errors="ignore") as writer:
            writer.write_points(points)
            if evlrs:
                writer.write_evlrs(VLRList(evlrs))
        if evlrs and evlrs[0].record_id == _WAVEFORM_RECORD:
            file.seek(_WAVEFORM_POINTER)
            file.write(struct.pack("<Q", writer.header.start_of_first_evlr))
