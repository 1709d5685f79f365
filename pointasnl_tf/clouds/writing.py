"""Writing clouds, and predictions into them."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pointasnl_tf.clouds.atomic import atomic_path
from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR, EARLIER_CLASSES
from pointasnl_tf.clouds.formats import FORMATS, LAS_SUFFIXES, WRITABLE, load_function
from pointasnl_tf.clouds.palette import class_colors
from pointasnl_tf.errors import InputError

logger = logging.getLogger(__name__)


def write(
    path: str | os.PathLike[str],
    cloud: PointCloud,
    predictions: np.ndarray | None = None,
    confidence: np.ndarray | None = None,
    color_by_class: bool = False,
) -> None:
    """Writes LAS, LAZ, PLY, PCD, delimited text or npy, and never over the cloud's own file.

    Every field is kept. In the format that the cloud came from, so is everything else that the file held.

    Args:
        path: The new file. Its suffix gives the format.
        cloud: What to write.
        predictions: (N,) class ids, for the new field `prediction`. In LAS they go into `classification`, whose
            earlier values move to `original_classification`; withheld points keep their class.
        confidence: (N,) values for the new field `confidence`. A new field whose name is taken gets a number.
        color_by_class: Whether to colour the points by `predictions`, or else by their labels. Earlier colours move to
            `original_red`, `original_green` and `original_blue`.

    Example:
        ```python
        cloud = pa.clouds.read("new.laz")
        pa.clouds.write("high.ply", cloud.select(cloud.xyz[:, 2] > cloud.xyz[:, 2].mean()))
        ```
    """
    with staged_write(Path(path), cloud, predictions, confidence, color_by_class):
        pass


@contextmanager
def staged_write(
    path: Path,
    cloud: PointCloud,
    predictions: np.ndarray | None,
    confidence: np.ndarray | None,
    color_by_class: bool,
    durable: bool = False,
) -> Iterator[Path]:
    """Like `write`. It yields the finished file before that takes its name."""
    check_output(path, cloud.path, with_predictions=predictions is not None)
    is_las = path.suffix.lower() in LAS_SUFFIXES
    if (
        predictions is not None
        and is_las
        and "withheld" in cloud
        and "classification" in cloud
        and cloud["withheld"].any()
    ):
        predictions = np.where(cloud["withheld"], cloud["classification"], predictions)
    if color_by_class:
        cloud = _colored(cloud, cloud.labels if predictions is None else predictions, is_las)
    if predictions is not None and is_las:
        cloud = _with_las_classes(cloud, np.asarray(predictions))
    elif predictions is not None:
        cloud = _with_new(cloud, "prediction", np.asarray(predictions))
    if confidence is not None:
        cloud = _with_new(cloud, "confidence", np.asarray(confidence, np.float32))
    try:
        with atomic_path(path, durable) as temporary:
            load_function(str(FORMATS[path.suffix.lower()].writer))(temporary, cloud)
            yield temporary
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def check_output(path: Path, source: Path | None, with_predictions: bool = True) -> None:
    """Refuses a path that `write` would, so that a caller can ask before the work."""
    suffix = path.suffix.lower()
    if suffix not in WRITABLE:
        raise InputError(f"{path}: the name of an output must end in one of {', '.join(WRITABLE)}")
    if with_predictions and not FORMATS[suffix].holds_predictions:
        raise InputError(f"{path}: {suffix} has no column for predictions; write .txt, .ply or .laz instead")
    real = Path(os.path.realpath(path))  # `new/../input.laz` exists only once `new` has been made.
    if source is not None and real.exists() and source.exists() and real.samefile(source):
        raise InputError(f"{path}: this is the input, which is never overwritten; choose another name")


def _with_new(cloud: PointCloud, name: str, values: np.ndarray) -> PointCloud:
    names = (name if number == 1 else f"{name}_{number}" for number in range(1, len(cloud.fields) + 2))
    return cloud.with_fields(**{next(each for each in names if each not in cloud): values})


def _with_las_classes(cloud: PointCloud, predictions: np.ndarray) -> PointCloud:
    from pointasnl_tf.clouds.formats import las_formats  # Its libraries are slow to import.

    if predictions.min(initial=0) < 0:  # It stands for no answer, which LAS calls "never classified".
        predictions = predictions.clip(0)
    highest = predictions.max(initial=0)
    limit = las_formats.max_class(cloud.source) if highest > las_formats.MAX_LEGACY_CLASS else las_formats.MAX_CLASS
    if highest > limit:
        logger.warning("This file's classes run from 0 to %d, so the new ones go into the field `prediction`.", limit)
        return _with_new(cloud, "prediction", predictions)
    # It is there even if there were no classes, since it marks `classification` as predicted.
    earlier = cloud["classification"] if "classification" in cloud else np.zeros(len(cloud), np.uint8)
    return _with_new(cloud, EARLIER_CLASSES, earlier).with_fields(classification=predictions.astype(np.uint8))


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
