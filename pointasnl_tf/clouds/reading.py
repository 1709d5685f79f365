"""Reading clouds."""

import os
from pathlib import Path

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.formats import off, ply


def read(path: str | os.PathLike[str], label_field: str | None = None) -> PointCloud:
    path = Path(path)
    try:
        cloud = {".off": off, ".ply": ply}[path.suffix.lower()].read(path)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    cloud.path, cloud.label_field = path, label_field
    return cloud


def as_cloud(cloud: PointCloud | np.ndarray | str | os.PathLike[str]) -> PointCloud:
    if isinstance(cloud, PointCloud):
        return cloud
    return read(cloud) if isinstance(cloud, str | os.PathLike) else PointCloud(cloud)
