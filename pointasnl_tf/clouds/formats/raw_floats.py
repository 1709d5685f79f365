"""Rows of float32 with no header: the .bin of KITTI and the .pcd.bin of nuScenes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import expand_names
from pointasnl_tf.clouds.formats.columns import from_columns
from pointasnl_tf.clouds.formats.layouts import name_columns
from pointasnl_tf.clouds.formats.limits import check_limit
from pointasnl_tf.errors import InputError

_KITTI = ("x", "y", "z", "intensity")
_NUSCENES = (*_KITTI, "ring")
_OTHER_WIDTHS = (3, 5, 6, 7, 8, 9, 10)
_SAMPLE_SIZE = 2520 * 2  # A multiple of every width.
_MIN_SAMPLE_SIZE = 400


def read(path: Path, columns: Sequence[str] | None) -> list[PointCloud]:
    names = expand_names(columns or (_NUSCENES if path.name.lower().endswith(".pcd.bin") else _KITTI))
    size = path.stat().st_size
    check_limit(size // (4 * len(names)))
    values = np.fromfile(path, "<f4", size // 4)
    widths = [len(names), len(names) - 1] if "label" in names else [len(names)]  # Labels may be absent.
    widths = [width for width in widths if size % (4 * width) == 0]
    if not widths or (not columns and names == _KITTI and not _is_kitti(values)):
        raise InputError(f"it is cut off, or its rows are not float32 {','.join(names)}; name others with `columns`")
    width = max(widths, key=lambda each: _contrast(values, each)) if len(widths) > 1 else widths[0]
    return [from_columns(name_columns(list(values.reshape(-1, width).T), names))]


def _is_kitti(values: np.ndarray) -> bool:
    """Whether rows of four, the last of them never negative, fit better than rows of any other possible width."""
    if (values[3::4] < 0).any():
        return False
    others = [width for width in _OTHER_WIDTHS if len(values) % width == 0]
    if not others or len(values) < _MIN_SAMPLE_SIZE:
        return True
    return _contrast(values, 4) > max(0.003, *(0.8 * _contrast(values, width) for width in others))


def _contrast(values: np.ndarray, width: int) -> float:
    """How much the columns differ in rows of this width. With a wrong one, all are mixtures of the true columns."""
    sample = values[: min(len(values), _SAMPLE_SIZE) // width * width]
    ranks = np.searchsorted(np.sort(sample), sample) / len(sample)
    return float(np.quantile(ranks.reshape(-1, width), [0.1, 0.5, 0.9], axis=0).var(axis=1).mean())
