"""Generated landscapes that remind an adapted model of the classes which the user's labels do not change."""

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


def replayed_landscapes(ids: Sequence[int]) -> list[PointCloud]:
    """Only the points of these classes have labels."""
    clouds = (landscape(seed, *each) for seed, each in enumerate(_LANDSCAPES, _FIRST_SEED))
    labeled = [cloud.with_fields(label=np.where(np.isin(cloud.labels, ids), cloud.labels, -1)) for cloud in clouds]
    for cloud in labeled:
        cloud.up = "z"
    return labeled
