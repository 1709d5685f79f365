"""What a task takes for one raw cloud."""

import os
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from pointasnl_tf import clouds
from pointasnl_tf.errors import InputError

Cloud = clouds.PointCloud | np.ndarray | str | os.PathLike


def to_cloud(cloud: Cloud, features: Sequence[str]) -> clouds.PointCloud:
    """A `PointCloud` as it is, a path's file, or an array with the columns x, y, z and `features`."""
    if not isinstance(cloud, np.ndarray | tf.Tensor):
        return clouds.as_cloud(cloud)
    rows, names = np.asarray(cloud), ("x", "y", "z", *features)
    if rows.ndim != 2 or rows.shape[1] != len(names):
        raise InputError(f"A cloud needs the columns {', '.join(names)}, but the array has shape {rows.shape}.")
    return clouds.PointCloud(rows[:, :3], dict(zip(features, rows[:, 3:].T, strict=True)))
