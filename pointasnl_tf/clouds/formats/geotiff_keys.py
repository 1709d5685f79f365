"""A coordinate system from the GeoTIFF keys of a LAS file (OGC 19-008r4)."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyproj
import pyproj.database
from pyproj.crs import CompoundCRS, CoordinateOperation, ProjectedCRS, coordinate_operation

from pointasnl_tf.clouds.formats.las_records import GEO_DOUBLES, GEO_KEYS, Record, record_data

Keys = dict[int, Any]  # A code, or a parameter's value.

MODEL_TYPE, GEODETIC_CRS, PROJECTED_CRS, LINEAR_UNIT, VERTICAL_CRS, VERTICAL_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
GEOGRAPHIC_MODEL, GEOCENTRIC_MODEL = 2, 3
_PROJECTION, _METHOD, _UNIT_SIZE = 3074, 3075, 3077
_PARALLELS, _SCALE = (3078, 3079), 3092
# The natural origin's key, and then the false origin's and the centre's.
_LONGITUDE, _LATITUDE, _EASTING, _NORTHING = (3080, 3084, 3088), (3081, 3085, 3089), (3082, 3086), (3083, 3087)
_TRANSVERSE_MERCATOR = 1
_CONIC: dict[int, Any] = {
    8: coordinate_operation.LambertConformalConic2SPConversion,
    11: coordinate_operation.AlbersEqualAreaConversion,
}
_USER_DEFINED = 32767


def read_keys(records: Sequence[Record]) -> Keys:
    """The keys that hold a number. A directory may be padded beyond its count."""
    directory, doubles = record_data(records, GEO_KEYS), record_data(records, GEO_DOUBLES)
    entries = np.frombuffer(directory, "<u2", len(directory) // 8 * 4).reshape(-1, 4).tolist()
    values = np.frombuffer(doubles, "<f8", len(doubles) // 8).tolist()
    keys: Keys = {}
    for key, place, _, value in entries[1 : entries[0][3] + 1] if entries else []:
        if place == 0 and value:
            keys[key] = value
        elif place == GEO_DOUBLES[1] and value < len(values):
            keys[key] = values[value]
    return keys


def length_unit(keys: Keys, key: int) -> dict | None:
    """The unit that a key names, as PROJJSON."""
    if key == LINEAR_UNIT and keys.get(key) == _USER_DEFINED and keys.get(_UNIT_SIZE, 0) > 0:
        return {"type": "LinearUnit", "name": "unknown", "conversion_factor": keys[_UNIT_SIZE]}
    for unit in pyproj.database.get_units_map("EPSG", "linear").values() if key in keys else ():
        if unit.code == str(keys[key]):
            return {"type": "LinearUnit", "name": unit.name, "conversion_factor": unit.conv_factor}
    return None


def horizontal_crs(keys: Keys) -> pyproj.CRS | None:
    """None if the keys state none, or one that cannot be put together here."""
    with contextlib.suppress(pyproj.exceptions.CRSError, KeyError):
        if keys.get(MODEL_TYPE) in (GEOGRAPHIC_MODEL, GEOCENTRIC_MODEL):
            return pyproj.CRS.from_epsg(keys[GEODETIC_CRS])
        if keys.get(PROJECTED_CRS, _USER_DEFINED) != _USER_DEFINED:
            crs = pyproj.CRS.from_epsg(keys[PROJECTED_CRS])
        else:
            crs = ProjectedCRS(_projection(keys), "unnamed", geodetic_crs=pyproj.CRS.from_epsg(keys[GEODETIC_CRS]))
        return _in_unit(crs, length_unit(keys, LINEAR_UNIT))
    return None


def vertical_crs(keys: Keys) -> pyproj.CRS | None:
    """Where only the unit of the heights is known, their datum is called unknown."""
    unit = length_unit(keys, VERTICAL_UNIT)
    with contextlib.suppress(pyproj.exceptions.CRSError, KeyError):
        if (crs := pyproj.CRS.from_epsg(keys[VERTICAL_CRS])).is_vertical:
            return _in_unit(crs, unit)
    unknown = 'VERT_CS["unknown",VERT_DATUM["unknown",2005],UNIT["metre",1],AXIS["Up",UP]]'
    return _in_unit(pyproj.CRS(unknown), unit) if unit else None


def to_wkt(keys: Keys) -> str | None:
    """What the keys say, in the WKT that LAS 1.4 calls for, or None if that would lose some of it."""
    horizontal, vertical = horizontal_crs(keys), vertical_crs(keys)
    if horizontal is None:
        return None
    with contextlib.suppress(pyproj.exceptions.CRSError):
        if vertical is not None and len(horizontal.axis_info) == 2:
            horizontal = CompoundCRS(f"{horizontal.name} + {vertical.name}", [horizontal, vertical])
        return horizontal.to_wkt("WKT1_GDAL")
    return None


def _projection(keys: Keys) -> CoordinateOperation:
    if keys.get(_PROJECTION, _USER_DEFINED) != _USER_DEFINED:
        return CoordinateOperation.from_epsg(keys[_PROJECTION])
    meters = (length_unit(keys, LINEAR_UNIT) or {}).get("conversion_factor", 1.0)
    latitude, longitude, easting, northing = (
        _first(keys, choices) for choices in (_LATITUDE, _LONGITUDE, _EASTING, _NORTHING)
    )
    origin = (latitude, longitude, easting * meters, northing * meters)
    if keys[_METHOD] == _TRANSVERSE_MERCATOR:
        return coordinate_operation.TransverseMercatorConversion(*origin, keys[_SCALE])
    return _CONIC[int(keys[_METHOD])](*(keys[key] for key in _PARALLELS), *origin)


def _first(keys: Keys, choices: tuple[int, ...]) -> float:
    return keys[next((key for key in choices if key in keys), choices[0])]


def _in_unit(crs: pyproj.CRS, unit: dict | None) -> pyproj.CRS:
    """A key for the unit overrides that of the EPSG code, which then no longer applies."""
    if unit is None or np.isclose(
        crs.axis_info[0].unit_conversion_factor, unit["conversion_factor"], rtol=1e-9, atol=0
    ):
        return crs
    definition = crs.to_json_dict()
    if "coordinate_system" not in definition or crs.is_geographic:
        return crs
    definition.pop("id", None)
    for axis in definition["coordinate_system"]["axis"]:
        axis["unit"] = unit
    return pyproj.CRS.from_json_dict(definition)
