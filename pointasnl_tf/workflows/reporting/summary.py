"""What is kept of one cloud's answers."""

import dataclasses
import math
from collections import Counter

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.clouds.outline import body_bounds
from pointasnl_tf.clouds.units import turned_upright
from pointasnl_tf.workflows.reporting.raster import Raster

DOUBTFUL = 0.8  # A point with less confidence.
_MAX_DRAWN_POINTS = 1_000_000
_RUN = 2**20


@dataclasses.dataclass(frozen=True, slots=True)
class Summary:
    """Of the points of one cloud. Those with a confidence of 0 had no answer, and count only in `counts`.

    Attributes:
        counts: Pairs of a class id and its number of points.
        doubtful: The share of the points with a confidence below `DOUBTFUL`.
        bounds: The lowest x and y, and the highest.
        scores: Against its labels, if it was scored.
    """

    counts: list[tuple[int, int]]
    confidence: float
    doubtful: float
    bounds: list[float]
    scores: dict[str, float] = dataclasses.field(default_factory=dict)

    @property
    def num_points(self) -> int:
        return sum(count for _, count in self.counts)


def summarize(
    cloud: clouds.PointCloud, ids: np.ndarray, confidence: np.ndarray, errors: np.ndarray | None = None
) -> tuple[Summary, Raster]:
    """`errors` is 1 for a wrong answer, 0 for a right one, and NaN where the truth is not known."""
    counts = Counter[int]()
    for start in range(0, len(ids), _RUN):
        found, numbers = np.unique_counts(ids[start : start + _RUN])
        counts.update(dict(zip(found.tolist(), numbers.tolist(), strict=True)))
    num_answered = int(np.count_nonzero(confidence))
    num_doubtful = num_answered - int(np.count_nonzero(confidence >= DOUBTFUL))
    mean, doubtful = (total / max(num_answered, 1) for total in (float(confidence.sum(dtype=np.float64)), num_doubtful))

    rows = np.arange(0, len(cloud), math.ceil(len(cloud) / _MAX_DRAWN_POINTS))
    xyz = turned_upright(cloud.positions[rows], cloud.up or "z")
    is_drawn = np.isfinite(xyz).all(axis=1)
    bounds = body_bounds(xyz) if is_drawn.any() else np.zeros((2, 2))
    is_drawn &= ((xyz[:, :2] >= bounds[0]) & (xyz[:, :2] <= bounds[1])).all(axis=1)
    rows = rows[is_drawn]
    layers = {"confidence": np.where(confidence[rows] > 0, confidence[rows], np.nan)}
    layers |= {} if errors is None else {"errors": errors[rows]}
    raster = Raster.of(xyz[is_drawn], bounds, ids[rows], **layers)
    return Summary(sorted(counts.items()), mean, doubtful, bounds.ravel().tolist()), raster
