"""Training a scene segmenter on the user's files."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.files.layout import READING_OPTIONS, Folder, without
from pointasnl_tf.tasks.files.plan import TrainingPlan, run_length
from pointasnl_tf.tasks.scene_segmenter import SceneSegmenter
from pointasnl_tf.tasks.setup.classes import class_counts, class_table
from pointasnl_tf.tasks.setup.scale import nearest_first
from pointasnl_tf.tasks.setup.split import VALIDATION_SHARE, held_out_files, split_area
from pointasnl_tf.tasks.setup.survey import Survey, survey, total_counts
from pointasnl_tf.tasks.task import Provenance

_EPOCH_CROPS = 800
_MIN_EPOCHS = 8
_VIEWS = 150  # Of each cell, in a run of the default length.
_VALIDATION_CROPS = 96  # More would take over a tenth of an epoch's time.
_VALIDATION_PATCHES = 8


def plan_scenes(
    data: str | os.PathLike,
    val_data: str | os.PathLike | None = None,
    *,
    val_fraction: float = VALIDATION_SHARE,
    ignore_labels: Collection[int] | None = None,
    label_map: Mapping[int, int] | None = None,
    class_names: Sequence[str] | Mapping[int, str] | None = None,
    **settings: Any,
) -> TrainingPlan:
    """Works out how to train a segmenter on labelled files.

    Args:
        val_data: Files that pick the best model. By default those in a subfolder `val`, or else `val_fraction` of the
            files, or of the area if no file can be spared.
        settings: For `clouds.read` and `SceneSegmenter.from_clouds`, as are the other arguments.
    """
    if not 0 <= val_fraction < 1:
        raise ValueError(f"val_fraction must be at least 0 and below 1, not {val_fraction}.")
    folder = Folder.find(data, {name: settings.pop(name, None) for name in READING_OPTIONS})
    files, held = folder.training_files(), folder.split("validation")
    if val_data is not None:
        held = clouds.Files.find(val_data, **files.options)
        files = without(files, held)
    surveys, held_surveys = survey(files), survey(held) if held else []
    classes = class_table([*surveys, *held_surveys], ignore_labels, label_map, class_names)
    if not held and val_fraction:
        chosen = held_out_files(class_counts(surveys, classes), val_fraction)
        rest = sorted(set(range(len(files))) - set(chosen))
        held, held_surveys = files.select(chosen), [surveys[index] for index in chosen]
        files, surveys = files.select(rest), [surveys[index] for index in rest]

    train: Sequence = files
    validation: Sequence = held
    where = ", ".join(path.name for path in held.paths[:3]) + f" and {len(held) - 3:,} more" * (len(held) > 3)
    if not held and val_fraction:
        train, validation, where = _hold_out_area(files, surveys, classes, val_fraction)
        held_surveys = [Survey.of(cloud) for cloud in validation]
    stored = {"validation_files": [folder.name(path) for path in held.paths if val_data is None]}
    provenance = Provenance(settings=dict(files.options) | stored)
    task = SceneSegmenter.from_clouds(train, classes=classes, surveys=surveys, provenance=provenance, **settings)

    points_per_cell = max(task.cropping.cell_size / (provenance.settings["spacing"] or np.inf), 1) ** 2
    points_per_crop = task.cropping.num_points * points_per_cell
    if total_counts(held_surveys).total() > (limit := int(_VALIDATION_CROPS * points_per_crop)):
        validation, where = _patches(validation, classes, limit), f"up to {limit:,} points of {where}"
    print(f"Validation: {where or 'none'}")
    options = run_length(_VIEWS * total_counts(surveys).total() / points_per_crop, _EPOCH_CROPS, _MIN_EPOCHS)
    return TrainingPlan(task, train, validation or None, options)


def _hold_out_area(
    files: clouds.Files, surveys: list[Survey], classes: ClassTable, share: float
) -> tuple[Sequence, Sequence, str]:
    """Cuts a strip off the file with the most labels, and puts the survey of what is left in its place."""
    index = int(class_counts(surveys, classes).sum(axis=1).argmax())
    cloud = files[index]
    if (area := split_area(cloud, classes, share)) is None:
        return files, [], "none, since every file and area that was tried holds the only points of some class"
    strip, place = area
    rest = cloud.select(~strip)
    surveys[index] = Survey.of(rest)
    train = [rest if number == index else files[number] for number in range(len(files))]
    return train, [cloud.select(strip)], f"the part of {files.paths[index].name} where {place}"


def _patches(data: Sequence, classes: ClassTable, num_points: int) -> list[clouds.PointCloud]:
    """The middle of each of a few clouds, so that validating takes the same time however large they are."""
    data = data[:: -(-len(data) // _VALIDATION_PATCHES)]
    return [
        cloud.select(np.sort(nearest_first(cloud.xyz, classes.indices(cloud.labels) >= 0)[: num_points // len(data)]))
        for cloud in data
    ]
