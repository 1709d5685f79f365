"""Recognising a few labelled patches in a LAS tile whose other points are all "unclassified"."""

import numpy as np
import tensorflow as tf

from pointasnl_tf.pipelines.terrain import heights_above_ground
from pointasnl_tf.tasks.class_table import UNCLASSIFIED

_SAMPLE_SIZE = 30_000
_POINTS_TO_A_COLUMN = 30
_LOW, _RAISED = 1.0, 2.0  # Metres above the ground.
_LEAST_RAISED = 0.02


def untouched_share(xyz: np.ndarray, labels: np.ndarray) -> float:
    """The share of the open ground where every point is unclassified, and so is what stands there.

    It is 0 where that class holds only what is not ground, and where it holds only ground, as in a scheme of one's own.
    """
    rows = np.random.default_rng(0).choice(len(xyz), min(len(xyz), _SAMPLE_SIZE), replace=False)
    points, is_unclassified = xyz[rows] - np.median(xyz[rows], axis=0), labels[rows] == UNCLASSIFIED
    spacing = np.sqrt(np.ptp(np.percentile(points[:, :2], [1, 99], axis=0), axis=0).prod() / len(rows))
    if not spacing > 0:
        return 0.0
    cells = (points / spacing).clip(-1e6, 1e6)
    heights = spacing * heights_above_ground(tf.constant(cells, tf.float32))[-1].numpy()
    columns = np.unique(cells[:, :2] // np.sqrt(_POINTS_TO_A_COLUMN), axis=0, return_inverse=True)[1]
    is_untouched = ~np.isin(columns, columns[~is_unclassified & (labels[rows] != 0)]) & is_unclassified
    if np.count_nonzero(is_untouched & (heights > _RAISED)) <= _LEAST_RAISED * np.count_nonzero(is_untouched):
        return 0.0
    return np.count_nonzero(is_untouched & (heights < _LOW)) / max(np.count_nonzero(heights < _LOW), 1)
