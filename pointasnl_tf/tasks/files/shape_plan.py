"""Training a shape classifier on a folder that has a subfolder for each class."""

import functools
import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from pointasnl_tf import clouds, training
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.files.layout import READING_OPTIONS, Folder, without
from pointasnl_tf.tasks.files.plan import TrainingPlan, run_length
from pointasnl_tf.tasks.pretrained import Pretrained
from pointasnl_tf.tasks.setup.split import VALIDATION_SHARE
from pointasnl_tf.tasks.shape_classifier import ShapeClassifier, network_for_recipe
from pointasnl_tf.tasks.task import Provenance

_MIN_EPOCH_SHAPES = 512
_MIN_EPOCHS = 20
_VIEWS = 100  # Of each shape, in a run of the default length.


def plan_shapes(
    data: str | os.PathLike,
    val_data: str | os.PathLike | None = None,
    *,
    val_fraction: float = VALIDATION_SHARE,
    features: Sequence[str] | None = None,
    num_points: int = 1024,
    make_network: Callable[[int, int], keras.Model] | None = None,
    pretrained: Pretrained | None = None,
    **settings: Any,
) -> TrainingPlan:
    """Works out how to train a classifier whose classes are the names of the subfolders.

    Args:
        val_data: Shapes that pick the best model. By default those in subfolders `val`, or else `val_fraction` of
            each class.
        features: By default normals, if every shape has them or is a mesh.
        make_network, pretrained: As for `SceneSegmenter.from_clouds`.
        settings: For `clouds.read` and `ShapeClassifier`. Shapes are turned about z unless `rotation` is False.
    """
    if not 0 <= val_fraction < 1:
        raise ValueError(f"val_fraction must be at least 0 and below 1, not {val_fraction}.")
    folder = Folder.find(data, {name: settings.pop(name, None) for name in READING_OPTIONS})
    held_folder = folder if val_data is None else Folder.find(val_data, folder.files.options)
    held = folder.split("validation") if val_data is None else held_folder.files
    files = without(folder.training_files(), held)
    if not held:
        held = files.select(_held_out([folder.class_of(path) for path in files.paths], val_fraction))
        held_folder, files = folder, without(files, held)
    train_names, held_names = class_names(folder, files), class_names(held_folder, held)
    classes = ClassTable(sorted({*train_names, *held_names}))

    kept_points = num_points * (8 if settings.get("uniform") else 1)
    shapes = [_reduced(cloud, kept_points) for part in (files, held) for cloud in _with_progress(part)]
    if features is None:
        wanted = getattr(pretrained.task, "features", clouds.NORMAL) if pretrained else clouds.NORMAL
        features = wanted if all(name in shape for shape in shapes for name in wanted) else ()
    features = clouds.expand_names(features)
    stored = {"validation_files": [folder.name(path) for path in held.paths if held_folder is folder]}
    provenance = Provenance(settings=dict(files.options) | stored)
    settings = {"recipe": "modern", "rotation": True, "provenance": provenance, **settings}
    default: Callable = functools.partial(network_for_recipe, settings["recipe"])
    if pretrained and not pretrained.labels_points:
        default = pretrained.network_for
    network = (make_network or default)(len(classes), len(features))
    task = ShapeClassifier(network, classes, num_points=num_points, features=features, **settings)

    _describe(task, Counter(train_names), len(held))
    if pretrained:
        print(f"Weights:    {pretrained.copy_into(network, classes)}")
    pairs = list(zip(shapes, map(classes.names.index, [*train_names, *held_names]), strict=True))
    options = run_length(_VIEWS * len(files), max(len(files), _MIN_EPOCH_SHAPES), _MIN_EPOCHS)
    return TrainingPlan(task, pairs[: len(files)], pairs[len(files) :] or None, options)


def class_names(folder: Folder, files: clouds.Files) -> list[str]:
    """The class of each file."""
    for path in files.paths:
        if folder.class_of(path) is None:
            raise ValueError(f"{path} has no class: it must lie in a subfolder of {folder.root} with the class's name.")
    return [str(folder.class_of(path)) for path in files.paths]


def _held_out(names: list[str | None], share: float) -> list[int]:
    """That share of each class, evenly over its files, and never all."""
    held = []
    for name in dict.fromkeys(names):
        rows = [row for row, each in enumerate(names) if each == name]
        count = min(round(share * len(rows)), len(rows) - 1)
        held += [rows[(2 * step + 1) * len(rows) // (2 * count)] for step in range(count)]
    return sorted(held)


def _with_progress(files: clouds.Files) -> Any:
    return training.progress_bar(files, "reading", "shape")


def _reduced(cloud: clouds.PointCloud, num_points: int) -> clouds.PointCloud:
    """Only as many points as the network takes, so that all shapes fit in memory."""
    if cloud.faces is not None and len(cloud.faces):
        return clouds.sample_surface(cloud, num_points)
    rows = np.flatnonzero(np.isfinite(cloud.xyz).all(axis=1))
    if not len(rows):
        raise ValueError(f"{cloud.name} has no point with finite coordinates.")
    return cloud.select(np.random.default_rng(0).choice(rows, min(num_points, len(rows)), replace=False))


def _describe(task: ShapeClassifier, counts: Counter[str], num_held: int) -> None:
    classes = (f"{name} ({counts[name] or 'not in the training data'})" for name in task.classes.names)
    print(f"Classes:    {', '.join(classes)}")
    print(f"Features:   {', '.join(task.features) or 'none'}")
    print(
        f"Shapes:     {task.num_points:,} points each, {'turned about ' + task.up if task.rotation else 'not turned'}"
    )
    print(f"Network:    {type(task.network).__name__}, {task.recipe.name} recipe")
    print(f"Validation: {f'{num_held:,} shapes' if num_held else 'none'}")
