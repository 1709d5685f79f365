"""Generated landscapes that remind an adapted model of the classes which the user's labels do not change."""

import math
from collections.abc import Sequence

import numpy as np

from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.data_prep.landscapes import landscape

_FIRST_SEED = 900_000
# The kind, the pulses to a square metre, and the side in metres.
_LANDSCAPES = (
    ("village", 12, 90),
    ("village", 3, 140),
    ("city", 20, 80),
    ("city", 4, 150),
    ("industry", 1, 260),
    ("mountain", 6, 90),
)
_MIN_DENSITY, _MAX_SIDE = 0.3, 400


def replayed_landscapes(ids: Sequence[int], spacing: float) -> list[PointCloud]:
    """Only the points of these classes have labels.

    None is denser than the user's survey, whose points lie `spacing` apart: a wide roof that is rehearsed only in
    dense scans is forgotten in sparse ones.
    """
    own_density = max(1 / spacing**2, _MIN_DENSITY) if spacing else math.inf
    replayed = []
    for seed, (kind, usual_density, side) in enumerate(_LANDSCAPES, _FIRST_SEED):
        density = min(usual_density, own_density)
        cloud = landscape(seed, kind, density, min(side * math.sqrt(usual_density / density), _MAX_SIDE))
        cloud = cloud.with_fields(label=np.where(np.isin(cloud.labels, ids), cloud.labels, -1))
        cloud.up = "z"
        replayed.append(cloud)
    return replayed
