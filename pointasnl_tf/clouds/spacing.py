"""How densely a cloud is sampled."""

import numpy as np

from pointasnl_tf.clouds.positions import Positions

_SAMPLE_SIZE = 20_000
_NUM_PROBES = 48
_NUM_NEIGHBORS = 8
_GRID_SIDE = 32
_SPOT_DENSITY = 15  # Times that of the densest twentieth of the cloud's area.


def sample_points(xyz: Positions) -> np.ndarray:
    """A fixed random sample of the finite rows outside dense spots, so that measuring costs the same at any size."""
    sample = _finite_sample(xyz)
    return sample if (crowding := _crowding(sample, sample)) is None else sample[crowding == 1]


def even_rows(xyz: np.ndarray) -> np.ndarray:
    """A mask of the finite rows, in which a very dense spot, such as a close-up scan, is as sparse as the rest."""
    is_kept = np.isfinite(xyz).all(axis=1)
    if (crowding := _crowding(_finite_sample(xyz), xyz)) is not None:
        is_kept &= np.random.default_rng(0).random(len(xyz)) * crowding < 1
    return is_kept


def _crowding(sample: np.ndarray, xyz: np.ndarray) -> np.ndarray | None:
    """How many times too dense the place of each of `xyz` is, which is 1 outside dense spots. None if there is none."""
    if len(sample) < _GRID_SIDE**2:
        return None
    low, high = np.percentile(sample[:, :2], [0.1, 99.9], axis=0)

    def columns(points: np.ndarray) -> np.ndarray:
        places = np.nan_to_num((points[:, :2] - low) * (_GRID_SIDE / max(*(high - low), 1e-30)))
        return places.clip(0, _GRID_SIDE - 1).astype(np.int32) @ (_GRID_SIDE, 1)

    counts = np.bincount(columns(sample), minlength=_GRID_SIDE**2)
    typical, dense = np.percentile(counts[counts > 0], [50, 95])
    is_spot = counts > _SPOT_DENSITY * dense
    return np.where(is_spot, counts / typical, 1)[columns(xyz)] if is_spot.any() else None


def _finite_sample(xyz: Positions) -> np.ndarray:
    rows = np.random.default_rng(0).choice(len(xyz), min(len(xyz), _SAMPLE_SIZE), replace=False, shuffle=True)
    is_finite = np.isfinite(sample := xyz[rows])
    return sample if is_finite.all() else sample[is_finite.all(axis=1)]


def point_spacing(xyz: Positions, sample: np.ndarray | None = None) -> float:
    """The side of the square that a typical point has to itself, taking the points to lie on surfaces.

    It is 0 if no two points differ. `sample` is the cloud's `sample_points`, if they are at hand.
    """
    sample = (sample_points(xyz) if sample is None else sample).clip(-1e100, 1e100)
    columns, radii = np.ascontiguousarray(sample.T), []
    for probe in sample[:_NUM_PROBES]:
        offsets = columns - probe[:, None]
        squared = np.einsum("ij,ij->j", offsets, offsets)
        num_copies = int(np.count_nonzero(squared == 0))
        if count := min(_NUM_NEIGHBORS, len(squared) - num_copies):
            squared.partition(rank := num_copies + count - 1)
            radii.append(np.sqrt(np.pi * squared[rank] / count))
    return float(np.median(radii) * np.sqrt(min(_SAMPLE_SIZE / len(xyz), 1))) if radii else 0.0
