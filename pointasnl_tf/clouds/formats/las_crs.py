"""What the coordinates of a LAS file measure, which it states as WKT or as GeoTIFF keys."""

import contextlib
import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyproj

from pointasnl_tf.clouds.formats import geotiff_keys
from pointasnl_tf.clouds.formats.las_records import WKT, Record, record_data
from pointasnl_tf.clouds.units import Unit

_MAX_DISTORTION = 0.01  # National grids stay within a tenth of this.


def stated_unit(records: Sequence[Record], point: np.ndarray) -> Unit | None:
    """The unit around one of the file's points. Heights that state none have that of x and y, or metres by degrees."""
    keys = geotiff_keys.read_keys(records)
    crs, vertical = _parse_wkt(record_data(records, WKT).partition(b"\0")[0].decode(errors="replace"))
    crs = crs or geotiff_keys.horizontal_crs(keys)
    if vertical is None and (vertical_crs := geotiff_keys.vertical_crs(keys)):
        vertical = _upward_meters(vertical_crs)
    if crs is not None and crs.is_geocentric:
        return Unit(crs.axis_info[0].unit_conversion_factor, crs.axis_info[0].unit_conversion_factor, crs.to_wkt())
    if crs.is_geographic if crs else keys.get(geotiff_keys.MODEL_TYPE) == geotiff_keys.GEOGRAPHIC_MODEL:
        return Unit(None, vertical or 1.0) if abs(point[1]) <= 90 else None
    if crs is None:
        unit = geotiff_keys.length_unit(keys, geotiff_keys.LINEAR_UNIT)
        return Unit(unit["conversion_factor"], vertical or unit["conversion_factor"]) if unit else None
    meters = crs.axis_info[0].unit_conversion_factor
    on_ground = _ground_steps(crs, point)
    if on_ground is None or (np.abs(on_ground / meters - 1) <= _MAX_DISTORTION).all():
        return Unit(meters, vertical or meters)
    return Unit(float(on_ground.min()), vertical or meters, crs.to_wkt())


@functools.lru_cache(maxsize=16)
def _parse_wkt(wkt: str) -> tuple[pyproj.CRS | None, float | None]:
    """The horizontal system, and the metres by which a step of z rises. Each is None if absent or not understood."""
    horizontal = vertical = None
    if nested := re.search(r"VERT_?CS\[", wkt):  # Esri's writers put it within the horizontal one, where PROJ skips it.
        depths = np.cumsum([(character == "[") - (character == "]") for character in wkt[nested.start() :]])
        end = nested.start() + len(nested[0]) + int(np.argmax(depths[len(nested[0]) :] == 0)) + 1
        with contextlib.suppress(pyproj.exceptions.CRSError):
            vertical = _upward_meters(pyproj.CRS.from_wkt(wkt[nested.start() : end]))
        if wkt.lstrip().startswith(("PROJCS", "GEOGCS")):
            wkt = wkt[: nested.start()].rstrip(", \t\r\n") + wkt[end:]
    with contextlib.suppress(pyproj.exceptions.CRSError):
        crs = pyproj.CRS.from_wkt(wkt)
        horizontal = crs.sub_crs_list[0] if crs.is_compound else crs
        horizontal = horizontal.source_crs if horizontal.is_bound else horizontal
        vertical = vertical or _upward_meters(crs)
    return (horizontal if horizontal and len(horizontal.axis_info) > 1 else None), vertical


def _upward_meters(crs: pyproj.CRS) -> float | None:
    signs = {"up": 1, "down": -1}
    return next(
        (signs[axis.direction] * axis.unit_conversion_factor for axis in crs.axis_info if axis.direction in signs), None
    )


def _ground_steps(crs: pyproj.CRS, point: np.ndarray) -> np.ndarray | None:
    """The metres on the ground of a step in x and in y, or None if the point lies where the system is not used."""
    with contextlib.suppress(pyproj.exceptions.ProjError):
        if crs.is_projected and (ellipsoid := crs.get_geod()):
            projection, area = _projection(crs.to_wkt())
            longitudes, latitudes = projection(
                point[0] + np.array([0, 1, 0]), point[1] + np.array([0, 0, 1]), inverse=True
            )
            steps = ellipsoid.inv(longitudes[[0, 0]], latitudes[[0, 0]], longitudes[1:], latitudes[1:])[2]
            if (steps > 0).all() and (area is None or area.south <= latitudes[0] <= area.north):
                return steps
    return None


@functools.lru_cache(maxsize=16)
def _projection(wkt: str) -> tuple[pyproj.Proj, Any]:
    """The projection and its area of use. WKT 1 has none, so it is looked up by the system's code."""
    crs = pyproj.CRS(wkt)
    code = crs.to_json_dict().get("id")
    with contextlib.suppress(pyproj.exceptions.CRSError):
        if code and crs.area_of_use is None:
            return pyproj.Proj(crs), pyproj.CRS.from_authority(code["authority"], code["code"]).area_of_use
    return pyproj.Proj(crs), crs.area_of_use
