"""The coordinate system of a LAS file, which it states as WKT or as GeoTIFF keys."""

import contextlib

import laspy
import numpy as np
import pyproj
from laspy.vlrs.known import WktCoordinateSystemVlr

from pointasnl_tf.clouds.units import METERS_PER_UNIT, Unit

_MODEL_TYPE, _PROJECTED_CRS, _LINEAR_UNIT, _VERTICAL_CRS, _VERTICAL_UNIT = 1024, 3072, 3076, 4096, 4099
_GEOGRAPHIC_MODEL = 2
_EPSG_UNITS = {9001: METERS_PER_UNIT["m"], 9002: METERS_PER_UNIT["ft"], 9003: METERS_PER_UNIT["us-ft"]}


def stated_unit(header: laspy.LasHeader) -> Unit | None:
    """Heights whose unit is not stated are taken to have that of x and y, or metres beside degrees."""
    records = [*header.vlrs, *(header.evlrs or [])]
    keys = _geo_keys(header)
    wkt = next((_axes(record.string) for record in records if isinstance(record, WktCoordinateSystemVlr)), [])
    projected, vertical = (_axes(keys.get(key)) for key in (_PROJECTED_CRS, _VERTICAL_CRS))

    if wkt:
        horizontal = wkt[:1]
    elif keys.get(_MODEL_TYPE) == _GEOGRAPHIC_MODEL:
        horizontal = [None]
    else:
        horizontal = _unit_key(keys, _LINEAR_UNIT) or projected[:1]
    if not horizontal or (horizontal[0] is None and max(abs(header.y_min), abs(header.y_max)) > 90):
        return None
    heights = [*wkt[2:], *_unit_key(keys, _VERTICAL_UNIT), *vertical, *horizontal]
    return Unit(horizontal[0], heights[0] or 1.0)


def state_crs_as_wkt(header: laspy.LasHeader) -> None:
    """Point formats 6 and above call for WKT. The GeoTIFF keys stay, since EPSG codes may not say all that they do."""
    unit, keys = stated_unit(header), _geo_keys(header)
    with contextlib.suppress(pyproj.exceptions.CRSError):
        crs = header.parse_crs()
        if crs is not None and unit is not None and not header.vlrs.get("WktCoordinateSystemVlr"):
            if _axes(keys.get(_VERTICAL_CRS)):
                crs = pyproj.crs.CompoundCRS(crs.name, [crs, pyproj.CRS.from_epsg(keys[_VERTICAL_CRS])])
            wkt = crs.to_wkt("WKT1_GDAL")
            if np.isclose(_axes(wkt)[0] or 0, unit.horizontal or 0):  # Otherwise other keys amend the code.
                header.vlrs.append(WktCoordinateSystemVlr(wkt))
    header.global_encoding.wkt = bool(header.vlrs.get("WktCoordinateSystemVlr")) or not keys


def _geo_keys(header: laspy.LasHeader) -> dict[int, int]:
    return {key.id: key.value_offset for record in header.vlrs for key in getattr(record, "geo_keys", ())}


def _unit_key(keys: dict[int, int], key: int) -> list[float | None]:
    return [_EPSG_UNITS[keys[key]]] if keys.get(key) in _EPSG_UNITS else []


def _axes(definition: str | int | None) -> list[float | None]:
    """Metres per step of each axis, None for an angle. No axes if the definition is absent or not understood."""
    with contextlib.suppress(pyproj.exceptions.CRSError):
        if definition:
            crs = pyproj.CRS.from_wkt(definition) if isinstance(definition, str) else pyproj.CRS.from_epsg(definition)
            factors: list[float | None] = [axis.unit_conversion_factor for axis in crs.axis_info]
            return [None, None, *factors[2:]] if crs.is_geographic else factors
    return []
