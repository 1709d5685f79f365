"""E57 (ASTM E2807), the exchange format of terrestrial scanners. A file's scans are read as one cloud."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR
from pointasnl_tf.clouds.formats.extras import import_extra
from pointasnl_tf.clouds.formats.limits import check_count, check_expansion, check_limit, check_width
from pointasnl_tf.clouds.formats.numbers import narrowed
from pointasnl_tf.clouds.units import METER
from pointasnl_tf.errors import InputError

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLORS = dict(zip(("colorRed", "colorGreen", "colorBlue"), COLOR, strict=True))
_NORMALS = {"nor:normalX": "nx", "nor:normalY": "ny", "nor:normalZ": "nz"}


def read(path: Path, columns: Sequence[str] | None = None) -> list[PointCloud]:
    """The field `scan` numbers the scans. Rows that the file marks as invalid stay, with NaN as their position."""
    pye57 = import_extra("pye57")
    try:
        with pye57.E57(str(path)) as file:
            headers = [file.get_header(index) for index in range(file.scan_count)]
            check_limit(sum(header.point_count for header in headers))
            check_width(len({name for header in headers for name in header.point_fields}))
            check_expansion(sum(each.point_count * len(each.point_fields) for each in headers), path.stat().st_size)
            scans = [_read_scan(file, header, number) for number, header in enumerate(headers) if header.point_count]
    except pye57.libe57.E57Exception as error:
        raise InputError(f"it is cut off or damaged ({str(error).splitlines()[0]})") from error
    if not scans:
        return []
    names = dict.fromkeys(name for _, fields in scans for name in fields)
    joined = {name: _join([fields.get(name, np.full(len(xyz), np.nan)) for xyz, fields in scans]) for name in names}
    return [PointCloud(np.concatenate([xyz for xyz, _ in scans]), joined, unit=METER)]


def _read_scan(file: Any, header: Any, number: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    values = _read_values(file, header)
    if all(name in values for name in _CARTESIAN):
        xyz, state = np.column_stack([values.pop(name) for name in _CARTESIAN]), "cartesianInvalidState"
    elif all(name in values for name in _SPHERICAL):
        distance, azimuth, elevation = (values.pop(name) for name in _SPHERICAL)
        directions = [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
        xyz, state = distance[:, None] * np.column_stack(directions), "sphericalInvalidState"
    else:
        raise InputError(f"scan {number} has no coordinates; its fields are: {', '.join(values)}")
    if state in values:
        xyz[values.pop(state) != 0] = np.nan
    if all(name in values for name in _NORMALS):
        normals = np.column_stack([values.pop(name) for name in _NORMALS]) @ header.rotation_matrix.T
        values.update(zip(_NORMALS.values(), normals.T, strict=True))
    for stored in _COLORS.keys() & values.keys():  # Each scan has its own range of colour.
        if header.node.isDefined(limit := f"colorLimits/{stored}Maximum"):
            brightest = header.node["colorLimits"][limit.partition("/")[2]].value()
            values[stored] = np.rint(values[stored] * (255 / (brightest or 255)))
    fields = {_COLORS.get(name, name.rpartition(":")[2]): column for name, column in values.items()}
    return xyz @ header.rotation_matrix.T + header.translation, fields | {"scan": np.full(len(xyz), number)}


def _read_values(file: Any, header: Any) -> dict[str, np.ndarray]:
    """Every field of numbers. pye57's own functions pass over labels, normals and times, and take colour for bytes."""
    libe57 = import_extra("pye57").libe57
    prototype = libe57.StructureNode(header.points.prototype())
    number_types = (libe57.FloatNode, libe57.IntegerNode, libe57.ScaledIntegerNode)
    names = [name for name in header.point_fields if isinstance(prototype[name], number_types)]
    values = {name: np.empty(header.point_count) for name in names}
    buffers = libe57.VectorSourceDestBuffer()
    for name, column in values.items():
        buffers.append(libe57.SourceDestBuffer(file.image_file, name, column, len(column), True, True))
    reader = header.points.reader(buffers)
    try:
        check_count(header.point_count, reader.read())
    finally:
        reader.close()
    return values


def _join(parts: list[np.ndarray]) -> np.ndarray:
    """One column of all scans, in the smallest type that holds it."""
    values = np.concatenate(parts).astype(np.float64, copy=False)
    for dtype in (np.uint8, np.uint16, np.int32, np.float32):
        if (narrow := narrowed(values, dtype)).dtype == dtype:
            return narrow
    return values
