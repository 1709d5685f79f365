"""The cell size that suits a labelled cloud."""

import dataclasses
import math

import numpy as np

from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.clouds.spacing import point_spacing
from pointasnl_tf.ops.grid_subsample import grid_subsample
from pointasnl_tf.pipelines import Blocks, Cropping
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.training import Scores, confusion_matrix

_PATCH_POINTS = 150_000
_MIN_CELLS = 12_000  # A cloud keeps enough cells for more than one crop.
_MIN_IOU = 0.975
_RARE_SHARE = 0.005
_GROWTH = 2**0.25


@dataclasses.dataclass(frozen=True)
class Scale:
    spacing: float  # Between raw points.
    cell_size: float


def measure_scale(cloud: PointCloud, classes: ClassTable) -> Scale | None:
    """The coarsest cell whose majority labels still score 97.5 mIoU, since coarser cells give a crop more context.

    One no wider than the points' spacing would blur labels and add hardly any context, so half the spacing replaces it.
    A large cloud is judged on a patch, which is widened and thinned as the cells grow. None if no two points differ.
    """
    indices = classes.indices(cloud.labels)
    rows = nearest_first(cloud.xyz, indices >= 0)
    spacing = point_spacing(cloud.xyz[rows[:_PATCH_POINTS]])
    if not spacing:
        return None
    cell_size, thinning = spacing, 1
    while True:
        patch = rows[: _PATCH_POINTS * thinning : thinning]
        num_cells, iou = _try_cells(cloud.xyz[patch], indices[patch], _GROWTH * cell_size, classes)
        if num_cells < _MIN_CELLS and _PATCH_POINTS * thinning < len(rows):
            thinning *= 4
        elif num_cells < _MIN_CELLS or iou < _MIN_IOU:
            return Scale(spacing, cell_size if cell_size > spacing else spacing / 2)
        else:
            cell_size *= _GROWTH


def nearest_first(xyz: np.ndarray, is_labeled: np.ndarray) -> np.ndarray:
    """The finite rows, by their horizontal distance from a labelled point amid the others."""
    is_finite = np.isfinite(xyz).all(axis=1)
    candidates = np.flatnonzero(is_finite & is_labeled if (is_finite & is_labeled).any() else is_finite)
    flat = xyz[candidates[:: math.ceil(len(candidates) / 10_000)], :2]
    x, y = flat[np.abs(flat - np.median(flat, axis=0)).sum(axis=1).argmin()]
    distances = np.maximum(np.abs(xyz[:, 0] - x), np.abs(xyz[:, 1] - y)).astype(np.float32)
    return np.argsort(np.where(is_finite, distances, np.inf))[: np.count_nonzero(is_finite)]


def crop_reach(cropping: Cropping, spacing: float) -> float:
    """How far a crop of flat ground reaches from its centre, in metres, where raw points lie `spacing` apart."""
    if isinstance(cropping, Blocks):
        return cropping.size / 2 + cropping.context
    return cropping.radius or max(cropping.cell_size, spacing) * float(np.sqrt(cropping.num_points / np.pi))


def count_cells(xyz: np.ndarray, cell_size: float) -> int:
    return len(grid_subsample(_in_cells(xyz, cell_size), 1.0).points)


def _try_cells(xyz: np.ndarray, indices: np.ndarray, cell_size: float, classes: ClassTable) -> tuple[int, float]:
    """The number of cells, and the mean IoU of their majority labels over the classes that are not rare."""
    cells = grid_subsample(_in_cells(xyz, cell_size), 1.0, labels=indices)
    majority = np.asarray(cells.labels)[cells.cells.numpy()]
    scores = Scores(confusion_matrix(indices, majority, len(classes)), classes.names)
    common = scores.support > _RARE_SHARE * scores.support.sum()
    return len(cells.points), float(scores.iou[common].mean()) if common.any() else 0.0


def _in_cells(xyz: np.ndarray, cell_size: float) -> np.ndarray:
    return ((xyz - xyz[0]) / cell_size).clip(-1e9, 1e9)  # A stray may lie beyond the reach of the grid.
