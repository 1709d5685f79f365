"""Whether two clouds whose bounds adjoin show one place. Scans with their own origins or datums may not."""

import numpy as np

from pointasnl_tf import ops

_MAX_PROBES, _SEAM_POINTS = 50_000, 400
_NUM_NEIGHBORS = 8
_MIN_SHARE = 0.8  # Of the points along the seam, so many must find the other cloud at their own height.


def surfaces_meet(own: np.ndarray, other: np.ndarray) -> bool:
    """Of two sets of (N, 3) finite points in metres. Each one's surfaces must continue in the other."""
    own, other = ((points - own[0]).astype(np.float32) for points in (own, other))
    return min(_continued_share(own, other), _continued_share(other, own)) >= _MIN_SHARE


def _continued_share(own: np.ndarray, other: np.ndarray) -> float:
    """Among the points that are nearest to `other` seen from above, the share that is about as near in space."""
    flat = np.array([1, 1, 0], np.float32)
    probes = own[:: len(own) // _MAX_PROBES + 1]
    from_above = _distances(other * flat, probes * flat, 1)
    seam = np.argsort(from_above)[: min(_SEAM_POINTS, len(probes) // 20 + 1)]
    spacing = _distances(own, probes[seam], min(_NUM_NEIGHBORS, len(own)))  # Wider among leaves than on the ground.
    return float(np.mean(_distances(other, probes[seam], 1) <= 1.5 * from_above[seam] + 1.25 * spacing))


def _distances(points: np.ndarray, queries: np.ndarray, rank: int) -> np.ndarray:
    return np.sqrt(ops.knn(points[None], queries[None], rank)[0].numpy()[0, :, -1])
