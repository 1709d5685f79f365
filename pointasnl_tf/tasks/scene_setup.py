"""Working out a scene segmenter's settings from labelled clouds."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pointasnl_tf import clouds, models
from pointasnl_tf.ops import grid_subsample
from pointasnl_tf.pipelines import Cropping, Encoding, Feature, GridCrops
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.class_weights import weigh_classes
from pointasnl_tf.training import Recipe

_SAMPLED_CLOUDS = 8
_NETWORK_CELL = 0.04  # The networks were designed for cells of this size, in their own units.


def work_out(
    data: Sequence,
    classes: ClassTable | None = None,
    cropping: Cropping | None = None,
    encoding: Encoding | None = None,
    **kwargs: Any,
) -> dict[str, Any]:
    """The arguments of `SceneSegmenter`, from the data wherever they are not given."""
    if not len(data):
        raise ValueError("There are no clouds to learn from.")
    sample = [clouds.as_cloud(cloud).in_meters() for cloud in data[:: -(-len(data) // _SAMPLED_CLOUDS)]]
    classes = classes or getattr(data, "classes", None) or _classes(data)
    cropping = cropping or GridCrops(float(f"{np.median([_cell_size(cloud) for cloud in sample]):.2g}"), upright=True)
    encoding = encoding or Encoding(tuple(_features(sample)), scale=_NETWORK_CELL / cropping.cell_size, height=True)
    if "network" not in kwargs:
        kwargs["network"] = models.DeepPointASNLSegmenter(len(classes), encoding.channels)
    if "class_weights" not in kwargs:
        kwargs["class_weights"] = weigh_classes(data, classes)
    recipe = Recipe.named("modern", batch_size=4)
    return {"classes": classes, "cropping": cropping, "encoding": encoding, "recipe": recipe} | kwargs


def _classes(data: Sequence) -> ClassTable:
    ids = sorted({int(id_) for cloud in data for id_ in np.unique(clouds.as_cloud(cloud).labels) if id_ >= 0})
    return ClassTable(map(str, ids), ids)


def _cell_size(cloud: clouds.PointCloud) -> float:
    """The finest cell that holds one and a half points on average."""
    points = cloud.xyz[np.isfinite(cloud.xyz).all(axis=1)]
    points = points - np.median(points, axis=0)
    size = float(np.ptp(np.percentile(points, [5, 95], axis=0), axis=0).max()) / np.sqrt(len(points)) or 1.0
    for _ in range(4):
        size *= np.clip(1.5 * len(grid_subsample(points, size).points) / len(points), 0.25, 4)
    return size


def _features(sample: Sequence[clouds.PointCloud]) -> Iterator[Feature]:
    for name in (*clouds.COLOR, "intensity"):
        if all(name in cloud for cloud in sample):
            values = np.concatenate([cloud.features([name]) for cloud in sample])
            if spread := float(values.std()):
                yield Feature(name, float(values.mean()), 1 / spread)
