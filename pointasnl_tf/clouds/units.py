"""Length units of coordinates."""

from dataclasses import dataclass

import numpy as np

METERS_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "in": 0.0254, "ft": 0.3048, "us-ft": 1200 / 3937}


@dataclass(frozen=True)
class Unit:
    """Metres per coordinate step. `horizontal` is None where x and y are longitude and latitude in degrees."""

    horizontal: float | None
    vertical: float

    @classmethod
    def named(cls, name: str) -> "Unit":
        if name == "deg":
            return cls(None, 1.0)
        if name not in METERS_PER_UNIT:
            raise ValueError(f"unknown unit {name!r}: choose one of {', '.join(METERS_PER_UNIT)}, deg")
        return cls(METERS_PER_UNIT[name], METERS_PER_UNIT[name])

    def to_meters(self, xyz: np.ndarray, origin: np.ndarray | None = None) -> np.ndarray:
        """Degrees go onto a map centred at `origin` (longitude, latitude), by default the middle of the points."""
        if self.horizontal is not None:
            return xyz * (self.horizontal, self.horizontal, self.vertical)
        import pyproj  # Slow to import, and seldom needed.

        longitude, latitude = np.nanmedian(xyz[:, :2], axis=0) if origin is None else origin
        east, north = pyproj.Proj(proj="tmerc", lon_0=longitude, lat_0=latitude, ellps="WGS84")(xyz[:, 0], xyz[:, 1])
        return np.column_stack([east, north, xyz[:, 2] * self.vertical])


METER = Unit(1.0, 1.0)
