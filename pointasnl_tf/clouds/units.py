"""What coordinates measure, and their conversion to metres with z up."""

import re
from dataclasses import dataclass

import numpy as np

from pointasnl_tf.choices import UNIT_NAMES, UP_AXES
from pointasnl_tf.errors import InputError

METERS_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "in": 0.0254, "ft": 0.3048, "us-ft": 1200 / 3937}

# How headers spell them, in lower case and without spaces or punctuation.
_SPELLINGS = {
    r"m|met(er|re)s?": 1.0,
    r"cm|centimet(er|re)s?": 0.01,
    r"mm|millimet(er|re)s?": 0.001,
    r"km|kilomet(er|re)s?": 1000.0,
    r"in|inch(es)?": 0.0254,
    r"(i|int|intl|international)?(ft|f(oo|ee)t)": 0.3048,
    r"(us|s|uss|survey|ussurvey)(ft|f(oo|ee)t)|(ft|f(oo|ee)t)us(survey)?": 1200 / 3937,
    r"yds?|yards?": 0.9144,
}


def meters_in(spelling: str) -> float | None:
    """The length of a unit such as "ftUS" or "metres", or None if the text names none."""
    letters = re.sub(r"[^a-z]", "", spelling.lower())
    return next((meters for pattern, meters in _SPELLINGS.items() if re.fullmatch(pattern, letters)), None)


@dataclass(frozen=True)
class Unit:
    """Metres per coordinate step.

    Attributes:
        horizontal: None where x and y are longitude and latitude in degrees.
        vertical: Negative where z is a depth.
        crs: The WKT of a coordinate system whose steps are no true lengths on level ground, such as Web Mercator or a
            geocentric one. `horizontal` is then only approximate.
    """

    horizontal: float | None
    vertical: float
    crs: str | None = None

    @classmethod
    def named(cls, name: str) -> Unit:
        if name not in UNIT_NAMES:
            raise InputError(f"unknown unit {name!r}: choose one of {', '.join(UNIT_NAMES)}")
        return cls(None, 1.0) if name == "deg" else cls(METERS_PER_UNIT[name], METERS_PER_UNIT[name])

    @property
    def likeness(self) -> tuple:
        """It is equal for units in which the same numbers can mean the same place."""
        return self.crs, f"{0 if self.crs else self.horizontal or 0:.9g}", f"{self.vertical:.9g}"

    def is_like(self, other: Unit) -> bool:
        return self.likeness == other.likeness

    def to_meters(self, xyz: np.ndarray, around: np.ndarray | None = None) -> np.ndarray:
        """Degrees and distorted systems go onto a map centred amid the points `around`, by default amid these."""
        if self.horizontal is not None and self.crs is None:
            return xyz * (self.horizontal, self.horizontal, self.vertical)
        import pyproj  # Slow to import, and seldom needed.

        middle = np.nanmedian(xyz if around is None else around, axis=0, keepdims=True)
        (longitude,), (latitude,), _ = self._geographic(middle)
        longitudes, latitudes, heights = self._geographic(xyz)
        local_map = pyproj.Proj(proj="tmerc", lon_0=longitude, lat_0=latitude, ellps="WGS84")
        return np.column_stack([*local_map(longitudes, latitudes), heights])

    def _geographic(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Longitude, latitude, and the height in metres."""
        import pyproj

        x, y, z = xyz.T
        if self.crs is None:
            return x, y, z * self.vertical
        if (crs := pyproj.CRS(self.crs)).is_geocentric:
            to_degrees = pyproj.Transformer.from_pipeline("+inv +proj=cart +ellps=WGS84")
            return to_degrees.transform(*(xyz * self.vertical).T)
        return *pyproj.Proj(crs)(x, y, inverse=True), z * self.vertical


METER = Unit(1.0, 1.0)


def turned_upright(xyz: np.ndarray, up: str) -> np.ndarray:
    """(N, 3) points, turned so that the axis `up` becomes z. Nothing is mirrored."""
    if up not in UP_AXES:
        raise InputError(f"`up` is one of {', '.join(UP_AXES)}, not {up!r}.")
    rolled = np.roll(xyz, 2 - "xyz".index(up[-1]), axis=1)
    return rolled * (1, -1, -1) if up.startswith("-") else rolled
