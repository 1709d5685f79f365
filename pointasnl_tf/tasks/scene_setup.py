"""A scene segmenter's settings, from labelled clouds."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from pointasnl_tf import clouds, models, training
from pointasnl_tf.pipelines import Cropping, Encoding, Feature, GridCrops
from pointasnl_tf.pipelines.encoding import NETWORK_CELL
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.pretrained import Pretrained
from pointasnl_tf.tasks.scene_checks import usable
from pointasnl_tf.tasks.setup.classes import class_counts, class_table, describe_classes
from pointasnl_tf.tasks.setup.features import choose_features, named_features, standardized
from pointasnl_tf.tasks.setup.scale import Scale, count_cells, crop_reach, measure_scale
from pointasnl_tf.tasks.setup.survey import Survey, survey
from pointasnl_tf.tasks.task import Provenance

RECIPE = training.Recipe.named("quick", batch_size=4)
_SAMPLED_CLOUDS = 8
_SAMPLED_POINTS = 50_000
_MIN_CROP, _MAX_CROP = 256, 4096


def work_out(
    data: Sequence,
    *,
    ignore_labels: Collection[int] | None = None,
    label_map: Mapping[int, int] | None = None,
    class_names: Sequence[str] | Mapping[int, str] | None = None,
    features: Sequence[str] | None = None,
    cell_size: float | None = None,
    num_points: int | None = None,
    make_network: Callable[[int, int], keras.Model] | None = None,
    pretrained: Pretrained | None = None,
    classes: ClassTable | None = None,
    cropping: Cropping | None = None,
    encoding: Encoding | None = None,
    surveys: Sequence[Survey] | None = None,
    **kwargs: Any,
) -> dict[str, Any]:
    """The arguments of `SceneSegmenter`, from the data wherever they are not given. It prints what it settles on.

    Args:
        ignore_labels: Ids that count as unlabelled, by default 0 in LAS. Negative ids always do.
        label_map: {id: the id that it is merged into}.
        class_names: One for each class in order of id, or {id: name}.
        features: Field names, in which "rgb" stands for three. By default, what a sensor measures.
        cell_size, num_points: The grid's cell in metres, and the cells in a crop.
        make_network: Takes the numbers of classes and of feature channels. By default the compact segmenter.
        pretrained: A model to start from, whose architecture and features are then the defaults.
        surveys: Of `data`, if they are at hand.
    """
    surveys = surveys or survey(data)
    classes = classes or getattr(data, "classes", None) or class_table(surveys, ignore_labels, label_map, class_names)
    counts = class_counts(surveys, classes)
    labeled = np.flatnonzero(counts.any(axis=1))
    if not len(labeled):
        raise ValueError(f"No training point has any of the class ids {', '.join(map(str, classes.ids))}.")
    picks = labeled[:: -(-len(labeled) // _SAMPLED_CLOUDS)].tolist()
    samples, scales = zip(*(_inspect(data[index], classes) for index in picks), strict=True)
    scale = Scale(*np.median([dataclasses.astuple(each) for each in scales if each] or [(0.0, NETWORK_CELL)], axis=0))
    if cropping is None:
        cropping = GridCrops(float(f"{scale.cell_size:.2g}") if cell_size is None else cell_size, upright=True)
        cropping = dataclasses.replace(cropping, num_points=num_points or _crop_points(samples, cropping.cell_size))
    spacing = float(f"{scale.spacing:.3g}")
    notes: list[str] = []
    if encoding is None:
        encoding = _inherited(pretrained, surveys, samples) if pretrained and features is None else None
        if encoding is None:
            names, notes = (
                choose_features(surveys, samples, classes)
                if features is None
                else (named_features(features, surveys), [])
            )
            # Not the crop's own floor, which makes a crop of a flat roof look like ground.
            encoding = Encoding(standardized(names, samples), frame="center", local_heights=True)
        encoding = dataclasses.replace(encoding, scale=NETWORK_CELL / max(cropping.cell_size, spacing))
    if "network" not in kwargs:
        default: Any = models.CompactPointASNLSegmenter
        if pretrained and pretrained.labels_points:
            default = pretrained.network_for
        kwargs["network"] = (make_network or default)(len(classes), encoding.channels)

    reading = {name: value for name, value in getattr(data, "options", {}).items() if value is not None}
    defaults: dict[str, Any] = {
        "class_weights": training.class_weights(counts.sum(axis=0)),
        "recipe": RECIPE,
        "provenance": Provenance(settings=reading),
    }
    settings: dict[str, Any] = defaults | {"classes": classes, "cropping": cropping, "encoding": encoding} | kwargs
    settings["provenance"].settings["spacing"] = spacing
    print(describe_classes(surveys, classes, settings["class_weights"]))
    print(_describe(settings, notes, scale))
    if pretrained:
        print(f"Weights:    {pretrained.copy_into(settings['network'], classes)}")
    return settings


def _inspect(cloud: Any, classes: ClassTable) -> tuple[clouds.PointCloud, Scale | None]:
    """A random sample of a cloud's usable points, and its scale."""
    cloud = usable(clouds.as_cloud(cloud))
    rows = np.flatnonzero(np.isfinite(cloud.xyz).all(axis=1))
    rows = np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLED_POINTS), replace=False)
    return cloud.select(rows), measure_scale(cloud, classes)


def _crop_points(samples: Sequence[clouds.PointCloud], cell_size: float) -> int:
    """No more than a typical cloud has cells, since the rest would be repeats."""
    typical = np.median([count_cells(sample.xyz, cell_size) for sample in samples])
    return int(np.clip(typical // _MIN_CROP * _MIN_CROP, _MIN_CROP, _MAX_CROP))


def _inherited(
    pretrained: Pretrained, surveys: Sequence[Survey], samples: Sequence[clouds.PointCloud]
) -> Encoding | None:
    """The pretrained model's features, with which all its layers fit, or None if the data lacks one."""
    encoding = getattr(pretrained.task, "encoding", None)
    if encoding is None and pretrained.task is None and pretrained.network.feature_channels == 3:
        encoding = Encoding(tuple(map(Feature, clouds.COLOR)), frame="center")  # The release's segmenters take colour.
    if encoding is None or any(
        not set(encoding.names) <= set(each.fields) - set(each.empty_fields) for each in surveys
    ):
        return None
    # Colour has one range everywhere. Other fields depend on the sensor.
    pairs = zip(encoding.features, standardized(encoding.names, samples), strict=True)
    features = tuple(old if old.name in clouds.COLOR else new for old, new in pairs)
    return dataclasses.replace(encoding, features=features, frame="floor" if encoding.frame == "floor" else "center")


def _describe(settings: dict[str, Any], notes: list[str], scale: Scale) -> str:
    cropping, encoding, recipe = settings["cropping"], settings["encoding"], settings["recipe"]
    features = [f"{each.name} ({each.offset:.3g} +- {1 / each.scale:.3g})" for each in encoding.features]
    features += ["local heights"] * encoding.local_heights + ["height in the crop"] * encoding.height
    cells = f"cells of {cropping.cell_size:g} m" if cropping.subsample else "raw points"
    lines = [
        f"Features:   {', '.join(features) or 'none'}",
        *(f"            Left out: {note}." for note in notes),
        f"Crops:      {cropping.num_points:,} {cells}, up to {2 * crop_reach(cropping, scale.spacing):.3g} m across "
        f"(points lie {scale.spacing:.2g} m apart)",
        f"Network:    {type(settings['network']).__name__}, {getattr(recipe, 'name', recipe)} recipe",
    ]
    return "\n".join(lines)
