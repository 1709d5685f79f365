"""How a new scene segmenter crops its clouds and shows them to the network, judged from the training data."""

import dataclasses
import logging
import math
from collections.abc import Sequence

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.clouds.spacing import even_rows
from pointasnl_tf.ops.cells import NETWORK_CELL
from pointasnl_tf.pipelines import Cropping, Encoding, Feature, GridCrops
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.pretrained import Pretrained
from pointasnl_tf.tasks.proportions import Proportions, UsualProportions, rounding_step
from pointasnl_tf.tasks.scene_checks import MIN_POINTS, usable
from pointasnl_tf.tasks.setup.classes import class_counts, is_sliver
from pointasnl_tf.tasks.setup.features import choose_features, named_features, standardized
from pointasnl_tf.tasks.setup.scale import Scale, count_cells, crop_reach, measure_scale
from pointasnl_tf.tasks.setup.survey import Survey, Surveyed

logger = logging.getLogger(__name__)

_SAMPLED_CLOUDS = 8
_SAMPLED_POINTS = 50_000
_MIN_CROP, _MAX_CROP = 256, 4096


class DataSample:
    """A random sample of the points of a few training clouds, and the scale that those clouds have."""

    def __init__(self, data: Surveyed, classes: ClassTable) -> None:
        self.surveys, self.classes = data.surveys, classes
        typical = np.flatnonzero(~is_sliver(class_counts(data.surveys, classes)))
        self.clouds, scales, proportions, rounding = [], [], [], 0.0
        for index in typical[:: math.ceil(len(typical) / _SAMPLED_CLOUDS)].tolist():
            stored = clouds.as_cloud(data[index])
            cloud, rounding = usable(stored, data.unit, classes), max(rounding, rounding_step(stored))
            cloud = cloud.select(even_rows(cloud.xyz))
            rows = np.random.default_rng(0).choice(len(cloud), min(len(cloud), _SAMPLED_POINTS), replace=False)
            self.clouds.append(cloud.select(rows))
            proportions += [Proportions.of(cloud.xyz[rows])] if len(rows) >= MIN_POINTS else []
            scales += [dataclasses.astuple(scale)] if (scale := measure_scale(cloud, classes)) else []
        self.scale = Scale(*np.median(scales or [(0.0, NETWORK_CELL)], axis=0))
        self.spacing = float(f"{self.scale.spacing:.3g}")
        self.proportions = UsualProportions.of(proportions, rounding) if proportions else None

    def cropping(self, cell_size: float | None, num_points: int | None) -> GridCrops:
        """By default a crop has no more cells than a typical cloud, since the rest would be repeats."""
        grid = GridCrops(float(f"{self.scale.cell_size:.2g}") if cell_size is None else cell_size, upright=True)
        if num_points is None:
            typical = np.median([count_cells(cloud.xyz, grid.cell_size) for cloud in self.clouds])
            num_points = int(np.clip(typical // _MIN_CROP * _MIN_CROP, _MIN_CROP, _MAX_CROP))
        return dataclasses.replace(grid, num_points=num_points)

    def encoding(self, cropping: Cropping, features: Sequence[str] | None, pretrained: Pretrained | None) -> Encoding:
        encoding = _inherited(pretrained, self.surveys, self.clouds) if pretrained and features is None else None
        if encoding is None:
            if features is None:
                names = choose_features(self.surveys, self.clouds, self.classes)
            else:
                names = named_features(features, self.surveys)
            # Not the crop's own floor, which makes a crop of a flat roof look like ground.
            encoding = Encoding(standardized(names, self.clouds), frame="center", terrain=True)
        # The network's first grid, of twice its cell, is a whole number of the scene's cells wide.
        cell = cropping.cell_size * round(2 * max(1, self.spacing / cropping.cell_size)) / 2
        return dataclasses.replace(encoding, scale=NETWORK_CELL / cell)


def log_view(cropping: Cropping, encoding: Encoding, spacing: float | None) -> None:
    features = [
        f"{each.name} (beside its surroundings)"
        if each.relative
        else f"{each.name} ({each.offset:.3g} +- {1 / each.scale:.3g})"
        for each in encoding.features
    ]
    heights = {
        "heights above the ground": encoding.terrain,
        "local heights": encoding.local_heights,
        "height in the crop": encoding.height,
    }
    logger.info("Features:   %s", ", ".join([*features, *filter(heights.get, heights)]) or "none")
    crops = f"{cropping.num_points:,} " + (f"cells of {cropping.cell_size:g} m" if cropping.subsample else "raw points")
    if spacing:
        crops += f", up to {2 * crop_reach(cropping, spacing):.3g} m across (points lie {spacing:.2g} m apart)"
    logger.info("Crops:      %s", crops)


def _inherited(
    pretrained: Pretrained, surveys: Sequence[Survey], samples: Sequence[clouds.PointCloud]
) -> Encoding | None:
    """The pretrained model's features, with which all its layers fit, or None if the data lacks one."""
    encoding = getattr(pretrained.task, "encoding", None)
    if encoding is None and pretrained.task is None and pretrained.network.feature_channels == 3:
        encoding = Encoding(tuple(map(Feature, clouds.COLOR)), frame="center")  # As the original code's do.
    if encoding is None or any(
        not set(encoding.names) <= set(each.fields) - set(each.empty_fields) for each in surveys
    ):
        return None
    # Colour has one range everywhere. Other fields depend on the sensor.
    pairs = zip(encoding.features, standardized(encoding.names, samples), strict=True)
    features = tuple(old if old.name in clouds.COLOR else new for old, new in pairs)
    return dataclasses.replace(encoding, features=features, frame="floor" if encoding.frame == "floor" else "center")
