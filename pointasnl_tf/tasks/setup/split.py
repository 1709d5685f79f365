"""Holding out validation data: whole files, or an area of the only one."""

import numpy as np

from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.tasks.class_table import ClassTable

VALIDATION_SHARE = 0.15


def held_out_files(counts: np.ndarray, share: float = VALIDATION_SHARE) -> list[int]:
    """Rows of (files, classes) counts whose classes are most like those of the whole. Training keeps every class."""
    held: list[int] = []
    taken, totals = np.zeros(counts.shape[1]), counts.sum(axis=0)
    for _ in range(max(round(share * len(counts)), 1)):
        costs = _costs(taken + counts, totals, share)
        costs[held] = np.inf
        if np.isinf(costs.min()):
            break
        held.append(int(costs.argmin()))
        taken += counts[held[-1]]
    return sorted(held)


def split_area(
    cloud: PointCloud, classes: ClassTable, share: float = VALIDATION_SHARE
) -> tuple[np.ndarray, str] | None:
    """The mask of a strip along one side that holds `share` of the labelled points, and where it lies."""
    indices = np.where(np.isfinite(cloud.xyz).all(axis=1), classes.indices(cloud.labels), -1)
    labeled = indices >= 0
    strips: dict[str, np.ndarray] = {}
    for axis, values in zip("xy", cloud.xyz.T, strict=False):
        low, high = np.quantile(values[labeled], [share, 1 - share])
        strips |= {f"{axis} < {low:.10g}": values < low, f"{axis} > {high:.10g}": values > high}
    counts = np.array([np.bincount(indices[labeled & strip], minlength=len(classes)) for strip in strips.values()])
    costs = _costs(counts, np.bincount(indices[labeled], minlength=len(classes)), share)
    place = list(strips)[costs.argmin()]
    return None if np.isinf(costs.min()) else (strips[place], place)


def _costs(counts: np.ndarray, totals: np.ndarray, share: float) -> np.ndarray:
    """How far each row is from holding `share` of every class, and infinite if it holds nothing or a whole class."""
    shares = counts[:, totals > 0] / totals[totals > 0]
    costs = np.abs(np.sqrt(shares) - np.sqrt(share)).sum(axis=1)
    return np.where((shares == 1).any(axis=1) | ~shares.any(axis=1), np.inf, costs)
