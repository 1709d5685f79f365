"""How densely a cloud is sampled."""

import numpy as np

_SAMPLE_SIZE = 20_000
_NUM_PROBES = 48
_NUM_NEIGHBORS = 8


def sample_points(xyz: np.ndarray) -> np.ndarray:
    """A fixed random sample of the finite rows, so that measuring a cloud costs the same at any size."""
    rows = np.random.default_rng(0).choice(len(xyz), min(len(xyz), _SAMPLE_SIZE), replace=False, shuffle=True)
    return xyz[rows][np.isfinite(xyz[rows]).all(axis=1)]


def point_spacing(xyz: np.ndarray) -> float:
    """The side of the square that a typical point has to itself, taking the points to lie on surfaces.

    It is 0 if no two points differ.
    """
    sample = sample_points(xyz).clip(-1e100, 1e100)
    columns, radii = np.ascontiguousarray(sample.T), []
    for probe in sample[:_NUM_PROBES]:
        squared = np.square(columns - probe[:, None]).sum(axis=0)
        if len(others := squared[squared > 0]):
            count = min(_NUM_NEIGHBORS, len(others))
            radii.append(np.sqrt(np.pi * np.partition(others, count - 1)[count - 1] / count))
    return float(np.median(radii) * np.sqrt(min(_SAMPLE_SIZE / len(xyz), 1))) if radii else 0.0
