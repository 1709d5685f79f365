"""Writing clouds, and predictions into them."""

import logging
import os
from pathlib import Path

import numpy as np

from pointasnl_tf.clouds.atomic import atomic_path
from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR
from pointasnl_tf.clouds.formats import LAS_SUFFIXES, WRITABLE, arrays, ply, text
from pointasnl_tf.clouds.palette import class_colors

logger = logging.getLogger(__name__)


def write(
    path: str | os.PathLike[str],
    cloud: PointCloud,
    predictions: np.ndarray | None = None,
    confidence: np.ndarray | None = None,
    color_by_class: bool = False,
) -> None:
    """Writes LAS, LAZ, PLY, PCD, delimited text or npy, as the suffix says, and never over the cloud's own file.

    Every field is kept, and in the format that the cloud came from so is everything else that the file held.

    Args:
        predictions: (N,) class ids, for the new field `prediction`. In LAS they go into `classification`, whose
            earlier values move to `original_classification`; withheld points keep their class.
        confidence: (N,) values for the new field `confidence`. A new field whose name is taken gets a number.
        color_by_class: colours the points by `predictions`, or else by their labels. Earlier colours move to
            `original_red`, `original_green` and `original_blue`.
    """
    path = Path(path)
    check_output(path, cloud.path)
    is_las = path.suffix.lower() in LAS_SUFFIXES
    if predictions is not None and is_las and "withheld" in cloud and "classification" in cloud:
        predictions = np.where(cloud["withheld"], cloud["classification"], predictions)
    if color_by_class:
        cloud = _colored(cloud, cloud.labels if predictions is None else predictions, is_las)
    if predictions is not None:
        cloud = _with_predictions(cloud, np.asarray(predictions), is_las)
    if confidence is not None:
        cloud = _with_new(cloud, "confidence", np.asarray(confidence, np.float32))
    try:
        with atomic_path(path, durable=False) as temporary:
            _write_format(temporary, cloud)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def check_output(path: Path, source: Path | None) -> None:
    """Refuses a path that `write` would, so that a caller can ask before the work."""
    if path.suffix.lower() not in WRITABLE:
        raise ValueError(f"{path}: the name of an output must end in one of {', '.join(WRITABLE)}")
    if source is not None and path.exists() and source.exists() and path.samefile(source):
        raise ValueError(f"{path}: this is the input, which is never overwritten; choose another name")


def _write_format(path: Path, cloud: PointCloud) -> None:
    match path.suffix.lower():
        case ".las" | ".laz":
            from pointasnl_tf.clouds.formats import las_writing  # Like pypcd4, its libraries are slow to import.

            las_writing.write(path, cloud)
        case ".pcd":
            from pointasnl_tf.clouds.formats import pcd

            pcd.write(path, cloud)
        case ".ply":
            ply.write(path, cloud)
        case ".npy":
            arrays.write_npy(path, cloud)
        case _:
            text.write(path, cloud)


def _with_new(cloud: PointCloud, name: str, values: np.ndarray) -> PointCloud:
    names = (name if number == 1 else f"{name}_{number}" for number in range(1, len(cloud.fields) + 2))
    return cloud.with_fields(**{next(each for each in names if each not in cloud): values})


def _with_predictions(cloud: PointCloud, predictions: np.ndarray, is_las: bool) -> PointCloud:
    if is_las and len(predictions) == len(cloud):
        if predictions.min(initial=0) < 0:  # The id of points without a position; LAS calls that 0.
            predictions = np.where(np.isfinite(cloud.xyz).all(axis=1), predictions, 0)
        if predictions.min(initial=0) >= 0 and predictions.max(initial=0) <= 255:
            if "classification" in cloud:
                cloud = _with_new(cloud, "original_classification", cloud["classification"])
            return cloud.with_fields(classification=predictions.astype(np.uint8))
        logger.warning("LAS classes run from 0 to 255, so the classes go into the extra dimension `prediction`.")
    return _with_new(cloud, "prediction", predictions)


def _colored(cloud: PointCloud, classes: np.ndarray, is_las: bool) -> PointCloud:
    colors = class_colors(classes)
    if is_las:
        colors = colors.astype(np.uint16) * 257
    elif all(name in cloud for name in COLOR) and cloud["red"].dtype.kind == "f" and cloud.color_range == 1:
        colors = (colors / 255).astype(cloud["red"].dtype)
    if any(name in cloud and cloud[name].any() for name in COLOR):
        for name in filter(cloud.__contains__, COLOR):
            cloud = _with_new(cloud, f"original_{name}", cloud[name])
    return cloud.with_fields(**dict(zip(COLOR, colors.T, strict=True)))
