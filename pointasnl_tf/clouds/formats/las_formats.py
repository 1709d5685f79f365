"""Choosing a LAS point format, scale and offset that can hold a cloud."""

import copy
import logging
from dataclasses import replace

import laspy
import numpy as np

from pointasnl_tf.clouds.fields import COLOR
from pointasnl_tf.clouds.formats import geotiff_keys
from pointasnl_tf.clouds.formats.las import LasSource
from pointasnl_tf.clouds.formats.las_records import WKT, Record, point_format, record_data

logger = logging.getLogger(__name__)

MAX_CLASS, MAX_LEGACY_CLASS = 255, 31
_WITH_COLOR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}
_WITH_BYTE_CLASSES = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}
_DEGREES_PER_SCAN_ANGLE = 0.006


def new_header(xyz: np.ndarray, has_color: bool) -> laspy.LasHeader:
    """LAS 1.4 at a scale that keeps every digit of the coordinates, or as many as 32 bits can."""
    header = laspy.LasHeader(version="1.4", point_format=7 if has_color else 6)
    header.global_encoding.wkt = True
    header.generating_software = "pointasnl-tf"
    if len(xyz):
        header.offsets = np.rint((xyz.min(axis=0) + xyz.max(axis=0)) / 2)
        header.scales = np.array([_scale(values) for values in (xyz - header.offsets).T])
    return header


def _scale(values: np.ndarray) -> float:
    finest = min(int(np.floor(np.log10(2**31 / (np.abs(values).max() + 1)))), 9)
    return 10.0 ** -next((n for n in range(3, finest) if np.abs(values - values.round(n)).max() < 2e-9), finest)


def max_class(source: object) -> int:
    """The formats for classes above 31 need WKT, so a file whose coordinate system cannot be put so keeps its own."""
    if isinstance(source, LasSource) and source.header.point_format.id in _WITH_BYTE_CLASSES:
        return MAX_LEGACY_CLASS if _wkt_records(source) is None else MAX_CLASS
    return MAX_CLASS


def upgraded(
    source: LasSource, points: laspy.ScaleAwarePointRecord, columns: dict[str, np.ndarray]
) -> tuple[LasSource, laspy.ScaleAwarePointRecord, dict[str, np.ndarray]]:
    """The same points in a larger format, if the new `columns` need colour or classes above 31."""
    old = new = source.header.point_format.id
    reasons, records = [], []
    if all(name in columns for name in COLOR) and old in _WITH_COLOR:
        new = _WITH_COLOR[old]
        reasons.append("colour")
    highest = columns["classification"].max(initial=0) if "classification" in columns else 0
    if old in _WITH_BYTE_CLASSES and highest > MAX_LEGACY_CLASS and (wkt := _wkt_records(source)) is not None:
        new, records, columns = _WITH_BYTE_CLASSES[new], wkt, dict(columns)
        reasons.append(f"class {highest}")
        degrees = columns.pop("scan_angle_rank", points["scan_angle_rank"])
        columns["scan_angle"] = np.rint(degrees / _DEGREES_PER_SCAN_ANGLE)
    if new == old:
        return source, points, columns

    logger.warning("LAS point format %d cannot hold %s, so the output has format %d.", old, " or ".join(reasons), new)
    header = copy.deepcopy(source.header)
    version = max(header.version, laspy.header.Version(1, 2 if new in _WITH_BYTE_CLASSES else 4))
    header.set_version_and_point_format(version, point_format(new, source.descriptors))
    if new not in _WITH_BYTE_CLASSES:
        header.global_encoding.wkt = True
    converted = laspy.ScaleAwarePointRecord.zeros(len(points), header=header)
    for name in set(points.point_format.standard_dimension_names) - {"scan_angle_rank"} - columns.keys():
        converted[name] = np.asarray(points[name])
    if new in _WITH_BYTE_CLASSES:
        converted["scan_angle_rank"] = points["scan_angle_rank"]
    for name, new_name in zip(*(each.point_format.extra_dimension_names for each in (points, converted)), strict=True):
        converted.array[new_name] = points.array[name]
    return replace(source, header=header, records=[*source.records, *records]), converted, columns


def _wkt_records(source: LasSource) -> list[Record] | None:
    """What to add so that the coordinate system stands as WKT, or None if it cannot."""
    records = [*source.records, *source.extended_records]
    keys = geotiff_keys.read_keys(records)
    if record_data(records, WKT).strip(b"\0") or max(keys, default=0) < geotiff_keys.GEODETIC_CRS:
        return []
    wkt = geotiff_keys.to_wkt(keys)
    return None if wkt is None else [Record(*WKT, wkt.encode() + b"\0", b"OGC coordinate system WKT")]
