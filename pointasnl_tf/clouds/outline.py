"""Where a file lies on the map, without reading all of it if that can be helped."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from pointasnl_tf.clouds.formats import LAS_SUFFIXES, load_function
from pointasnl_tf.clouds.reading import naming_file, read
from pointasnl_tf.clouds.spacing import sample_points
from pointasnl_tf.clouds.units import Unit
from pointasnl_tf.errors import InputError


def outline(path: str | os.PathLike[str], **options: Any) -> tuple[np.ndarray, Unit | None]:
    """The `body_bounds` with z up, and the unit. `options` are those of `read`.

    A LAS header's bounds are taken if a sample of the points bears them out. They may be stale, or take in strays.
    """
    if Path(path).suffix.lower() in LAS_SUFFIXES and options.get("up") in (None, "z"):
        with naming_file(Path(path)):
            stated, sample, unit = load_function("las:peek")(Path(path))
        if len(sample) > 1:
            low, high = np.percentile(sample[:, :2], [0, 100], axis=0)
            slack = np.array([low - stated[0], stated[1] - high])
            if (slack > -0.01).all() and (slack <= (high - low) / 2).all():
                return stated, Unit.named(options["unit"]) if options.get("unit") else unit
    cloud = read(path, **options).upright()
    return body_bounds(cloud.xyz), cloud.unit


def body_bounds(xyz: np.ndarray) -> np.ndarray:
    """The lowest and the highest x and y, without strays that lie farther out than the cloud is wide."""
    if not len(sample := sample_points(xyz)):
        raise InputError("no finite point")
    low, high = np.percentile(sample[:, :2], [1, 99], axis=0)
    (left, bottom), (right, top), (x, y) = 2 * low - high, 2 * high - low, xyz[:, :2].T
    is_body = (x >= left) & (x <= right) & (y >= bottom) & (y <= top)
    extremes = ((np.min, np.inf), (np.max, -np.inf))
    return np.array([[pick(axis, where=is_body, initial=start) for axis in (x, y)] for pick, start in extremes])
