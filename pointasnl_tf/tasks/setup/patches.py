"""Recognising a few labelled patches in a LAS tile whose other points are all "unclassified"."""

import numpy as np

from pointasnl_tf.tasks.class_table import UNCLASSIFIED
from pointasnl_tf.tasks.proportions import rough_heights

_SAMPLE_SIZE = 30_000
_POINTS_TO_A_COLUMN = 30
_LOW, _RAISED = 1.0, 2.0  # Metres above the ground.
_LEAST_RAISED = 0.02


def untouched_share(xyz: np.ndarray, labels: np.ndarray) -> float:
    """The share of the open ground where every point is unclassified, and so is what stands there.

    It is 0 where that class holds only what is not ground, and where it holds only ground, as in a scheme of one's own.
    """
    rows = np.random.default_rng(0).choice(len(xyz), min(len(xyz), _SAMPLE_SIZE), replace=False)
    (heights, spacing), is_unclassified = rough_heights(xyz[rows]), labels[rows] == UNCLASSIFIED
    columns = np.unique(xyz[rows, :2] // (spacing * np.sqrt(_POINTS_TO_A_COLUMN)), axis=0, return_inverse=True)[1]
    is_untouched = ~np.isin(columns, columns[~is_unclassified & (labels[rows] != 0)]) & is_unclassified
    if np.count_nonzero(is_untouched & (heights > _RAISED)) <= _LEAST_RAISED * np.count_nonzero(is_untouched):
        return 0.0
    return float(is_untouched[heights < _LOW].mean())
