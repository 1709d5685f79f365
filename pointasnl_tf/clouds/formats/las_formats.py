"""Choosing a LAS point format, scale and offset that can hold a cloud."""

import logging

import laspy
import numpy as np

from pointasnl_tf.clouds.fields import COLOR
from pointasnl_tf.clouds.formats.las_crs import state_crs_as_wkt

logger = logging.getLogger(__name__)

_WITH_COLOR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}
_WITH_BYTE_CLASSES = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}
_MAX_LEGACY_CLASS = 31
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


def upgraded(
    header: laspy.LasHeader, points: laspy.ScaleAwarePointRecord, columns: dict[str, np.ndarray]
) -> tuple[laspy.LasHeader, laspy.ScaleAwarePointRecord, dict[str, np.ndarray]]:
    """The same points in a larger format, if the new `columns` need colour or classes above 31."""
    old = new = header.point_format.id
    reasons = []
    if all(name in columns for name in COLOR) and old in _WITH_COLOR:
        new = _WITH_COLOR[old]
        reasons.append("colour")
    if (
        "classification" in columns
        and old in _WITH_BYTE_CLASSES
        and columns["classification"].max() > _MAX_LEGACY_CLASS
    ):
        new = _WITH_BYTE_CLASSES[new]
        reasons.append(f"class {columns['classification'].max()}")
    if new == old:
        return header, points, columns

    logger.warning("LAS point format %d cannot hold %s, so the output has format %d.", old, " or ".join(reasons), new)
    converted = laspy.convert(laspy.LasData(header, points), point_format_id=new)
    if old in _WITH_BYTE_CLASSES and new not in _WITH_BYTE_CLASSES:
        columns = dict(columns)
        degrees = columns.pop("scan_angle_rank", points["scan_angle_rank"])
        columns["scan_angle"] = np.rint(degrees / _DEGREES_PER_SCAN_ANGLE)
        state_crs_as_wkt(converted.header)
    return converted.header, converted.points, columns
