"""A cloud's answers as seen from above."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Self

import numpy as np

CLASS = "class"
_MAX_SIDE = 400
_POINTS_TO_A_PIXEL = 5


@dataclasses.dataclass(frozen=True)
class Raster:
    """Square pixels in map coordinates.

    Attributes:
        corner: The lowest x and y.
        layers: (rows, columns) by name, with NaN where there is no point. `CLASS` has the id of the highest point,
            and the others a mean.
    """

    corner: np.ndarray
    pixel: float
    layers: dict[str, np.ndarray]

    @classmethod
    def of(cls, xyz: np.ndarray, bounds: np.ndarray, ids: np.ndarray, **values: np.ndarray) -> Self:
        """Of finite points within the bounds. A value that is NaN does not count."""
        width, height = bounds[1] - bounds[0]
        natural = math.sqrt(_POINTS_TO_A_PIXEL * width * height / max(len(xyz), 1))
        pixel = max(natural, width / _MAX_SIDE, height / _MAX_SIDE) or 1.0
        shape = (int(height / pixel) + 1, int(width / pixel) + 1)
        pixels = ((xyz[:, :2] - bounds[0]) / pixel).astype(int) @ (1, shape[1])
        tops = np.full(math.prod(shape), -np.inf)
        np.maximum.at(tops, pixels, xyz[:, 2])
        classes, is_top = np.full(len(tops), np.nan, np.float32), xyz[:, 2] == tops[pixels]
        classes[pixels[is_top]] = ids[is_top]
        layers = {name: _means(pixels, each, len(tops)).astype(np.float16) for name, each in values.items()}
        return cls(
            bounds[0], pixel, {name: layer.reshape(shape) for name, layer in ({CLASS: classes} | layers).items()}
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        *corner, pixel = arrays["place"]
        return cls(np.array(corner), float(pixel), {name: arrays[name] for name in arrays if name != "place"})

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"place": np.append(self.corner, self.pixel)} | self.layers

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """Left, right, bottom and top."""
        (left, bottom), (rows, columns) = self.corner, self.layers[CLASS].shape
        return left, left + columns * self.pixel, bottom, bottom + rows * self.pixel


class Mosaic:
    """Gathers the rasters of any number of tiles in one of a fixed size."""

    def __init__(self, bounds: np.ndarray, side: int) -> None:
        self.corner, spans = bounds[0], bounds[1] - bounds[0]
        self.pixel = float(spans.max()) / side or 1.0
        self.shape = tuple((spans[::-1] / self.pixel).astype(int) + 1)
        self.classes = np.full(self.shape, np.nan, np.float32)
        self.sums: dict[str, np.ndarray] = {}  # Of each layer's values, and their number.

    def add(self, raster: Raster) -> None:
        repeats = math.ceil(raster.pixel / self.pixel)  # So that a coarse raster leaves no gaps.
        sources, targets = [], []
        for axis, size, limit in zip((1, 0), raster.layers[CLASS].shape, self.shape, strict=True):
            steps = np.arange(size * repeats)
            places = (raster.corner[axis] + (steps + 0.5) * raster.pixel / repeats - self.corner[axis]) // self.pixel
            is_inside = (places >= 0) & (places <= limit)
            sources.append(steps[is_inside] // repeats)
            targets.append(places[is_inside].astype(int).clip(max=limit - 1))
        for name, layer in raster.layers.items():
            values = layer[np.ix_(*sources)].astype(np.float32)
            rows, columns = np.nonzero(~np.isnan(values))
            places, values = (targets[0][rows], targets[1][columns]), values[rows, columns]
            if name == CLASS:
                self.classes[places] = values
                continue
            if name not in self.sums:
                self.sums[name] = np.zeros((2, *self.shape), np.float32)
            np.add.at(self.sums[name][0], places, values)
            np.add.at(self.sums[name][1], places, np.ones_like(values))

    def raster(self) -> Raster:
        means = {name: total / np.where(count > 0, count, np.nan) for name, (total, count) in self.sums.items()}
        return Raster(self.corner, self.pixel, {CLASS: self.classes} | means)


def _means(pixels: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    is_known = ~np.isnan(values)
    counts = np.bincount(pixels[is_known], minlength=size)
    return np.bincount(pixels[is_known], values[is_known], size) / np.where(counts > 0, counts, np.nan)
