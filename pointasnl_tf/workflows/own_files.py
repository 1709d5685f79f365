"""The user's own files as a data source: scenes with a label for each point, or a subfolder for each class."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from pointasnl_tf import clouds, tasks, training
from pointasnl_tf.errors import InputError, NoLabelsError, NoPointsError
from pointasnl_tf.tasks.pretrained import Pretrained
from pointasnl_tf.tasks.scene_segmenter import default_recipe
from pointasnl_tf.tasks.setup.adaptation import is_adapting
from pointasnl_tf.tasks.setup.classes import class_counts, class_table
from pointasnl_tf.tasks.setup.survey import Survey, Surveyed, common_label_field, total_counts
from pointasnl_tf.training.checksums import positions_checksum
from pointasnl_tf.workflows import holdout
from pointasnl_tf.workflows.folder_layout import Folder, read_usable, reading_options
from pointasnl_tf.workflows.sources import TrainingData
from pointasnl_tf.workflows.training_config import TrainingConfig

logger = logging.getLogger(__name__)

DEFAULT_MINUTES = 29.0  # With starting up, under half an hour.
_INSPECTED_FILES = 8
_EPOCH_CROPS, _MIN_SCENE_EPOCHS, _VIEWS_OF_A_CELL = 800, 8, 300
_ADAPTING_EPOCH_CROPS, _ADAPTING_VIEWS = 300, 50
_VIEW_SETTINGS = ("cropping", "encoding", "features", "cell_size")
_MIN_EPOCH_SHAPES, _MIN_SHAPE_EPOCHS, _VIEWS_OF_A_SHAPE = 512, 20, 100
_VALIDATION_CROPS = 96  # More would take over a tenth of an epoch's time.


class OwnFiles:
    def __init__(self, config: TrainingConfig) -> None:
        self.share = holdout.DEFAULT_SHARE if config.val_fraction is None else config.val_fraction
        if self.share >= 1:
            raise InputError(f"`val_fraction` must be below 1, not {self.share}.")
        self.folder = Folder.find(config.data, reading_options(config))
        self.held_folder = Folder.find(config.val_data, reading_options(config)) if config.val_data else None
        self.kind = "shapes" if self._holds_shapes(config) else "scenes"
        self.default_network = "pointasnl_cls" if self.kind == "shapes" else "pyramid"

    def default_recipe(
        self, config: TrainingConfig, pretrained: Pretrained | None, classes: tasks.ClassTable | None = None
    ) -> training.Recipe:
        if self.kind == "shapes":
            return training.Recipe.named("modern")
        adapted = pretrained if is_adapting(pretrained, *config.values(*_VIEW_SETTINGS).values()) else None
        return default_recipe(adapted, classes)

    def words(self, config: TrainingConfig, recipe: training.Recipe) -> set[str]:
        """What describes a job on them. From Python, `cropping` can be a whole `GridCrops` or `Blocks`."""
        return {"own", self.kind, *([] if isinstance(config.cropping, str) else ["cropping"])}

    def training_data(
        self, config: TrainingConfig, recipe: training.Recipe, resumed: tasks.Task | None
    ) -> TrainingData:
        """A run that is `resumed` keeps its classes and its validation files."""
        files = self.folder.training_files()
        held = self.held_folder.files if self.held_folder else self.folder.split("validation")
        if resumed and not held:
            held = self.folder.named(resumed.provenance.validation_files)
        if not (files := files.without(held)):
            raise InputError("`val_data` holds every file of `data`, which leaves nothing to train on.")
        return (
            self._shapes(config, files, held) if self.kind == "shapes" else self._scenes(config, files, held, resumed)
        )

    def fit_to_task(self, data: TrainingData, task: Any) -> dict[str, Any]:
        """Cuts large validation data down, and gives the defaults of the run.

        A small data set ends when it has been seen often enough, and a large one when the time is up.
        """
        if self.kind == "shapes":
            epoch, fewest = max(len(data.train), _MIN_EPOCH_SHAPES), _MIN_SHAPE_EPOCHS
            num_samples = float(_VIEWS_OF_A_SHAPE * len(data.train))
        else:
            points_per_cell = max(task.cropping.cell_size / (task.provenance.spacing or np.inf), 1) ** 2
            points_per_crop = task.cropping.num_points * points_per_cell
            if _num_points(data.validation) > (limit := int(_VALIDATION_CROPS * points_per_crop)):
                data.validation = holdout.patches(data.validation, task.classes, limit)
                logger.info("            Of the validation data, up to %s points are scored.", f"{limit:,}")
            epoch, views, fewest = _EPOCH_CROPS, _VIEWS_OF_A_CELL, _MIN_SCENE_EPOCHS
            if task.recipe.fixed_statistics:
                epoch, views = _ADAPTING_EPOCH_CROPS, _ADAPTING_VIEWS
            surveys = data.train.surveys if isinstance(data.train, Surveyed) else []
            num_samples = views * int(class_counts(surveys, task.classes).sum()) / points_per_crop
        epochs = max(math.ceil(num_samples / epoch), fewest)
        return {"epochs": epochs, "epoch_samples": epoch, "max_minutes": DEFAULT_MINUTES}

    def _holds_shapes(self, config: TrainingConfig) -> bool:
        """Whether the clouds lie in two or more subfolders, and have no labels of their own."""
        files, classes = self.folder.files, set(map(self.folder.class_of, self.folder.files.paths))
        if None in classes or len(classes) < 2 or config.label_field or config.label_suffix:
            return False
        inspected = read_usable(files[:: math.ceil(len(files) / _INSPECTED_FILES)], lambda cloud: cloud, is_quiet=True)
        return not any(cloud.label_field and np.ptp(cloud.labels) for cloud in inspected.values())

    def _scenes(
        self, config: TrainingConfig, files: clouds.Files, held: clouds.Files, resumed: tasks.Task | None
    ) -> TrainingData:
        surveys = read_usable(files, Survey.of) | (read_usable(held, Survey.of) if held else {})
        label_field, every = common_label_field([*surveys.values()]), [*surveys.values()]
        classes = resumed.classes if resumed else config.classes
        classes = classes or class_table(
            every, config.ignore_labels, config.label_map, config.class_names, config.label_sets
        )
        if not resumed or resumed.provenance.found_label_field:  # Runs in format 1 kept these files.
            is_labeled = dict(zip(surveys, map(np.any, class_counts(every, classes)), strict=True))
            clouds.folders.warn_left_out([path for path in surveys if not is_labeled[path]], "with no labelled point")
            surveys = {path: each for path, each in surveys.items() if is_labeled[path]}

        files, held = (part.select(i for i, path in enumerate(part.paths) if path in surveys) for part in (files, held))

        def surveyed(part: clouds.Files) -> Surveyed:
            return Surveyed(part, [surveys[path] for path in part.paths])

        train, validation = surveyed(files), surveyed(held)
        if not train:
            raise NoLabelsError(f"{config.data}: no training file has a labelled point.")
        if not held and self.share and not resumed:
            held = files.select(holdout.choose_files(class_counts(train.surveys, classes), self.share))
            train, validation = surveyed(files.without(held)), surveyed(held)
        place = _listed(held)
        if not held and self.share:
            train, validation, place = holdout.cut_area(train, classes, self.share)
        logger.info("Validation: %s", place or "none")
        arguments = {"classes": classes} | config.values(*_VIEW_SETTINGS)
        provenance = self._provenance(config, held) | {"found_label_field": label_field}
        provenance["seen"] = [each.checksum for path, each in surveys.items() if path not in held.paths]
        return TrainingData(train, validation, arguments, provenance=provenance)

    def _shapes(self, config: TrainingConfig, files: clouds.Files, held: clouds.Files) -> TrainingData:
        if not held:
            held = files.select(holdout.choose_shapes(self.folder.classes_of(files), self.share))
            files = files.without(held)
        num_points = (config.num_points or 1024) * (8 if config.uniform else 1)
        seen: list[str] = []

        def read(part: clouds.Files, folder: Folder) -> list[tuple[clouds.PointCloud, str]]:
            names = dict(zip(part.paths, folder.classes_of(part), strict=True))
            shapes = read_usable(part, lambda cloud: (positions_checksum(cloud), _reduced(cloud, num_points)))
            seen.extend(checksum for checksum, _ in shapes.values() if part is files)
            return [(shape, names[path]) for path, (_, shape) in shapes.items()]

        parts = read(files, self.folder), read(held, self.held_folder or self.folder) if held else []
        counts, classes = Counter(name for _, name in parts[0]), sorted({name for part in parts for _, name in part})
        logger.info("Classes:    %s", ", ".join(f"{name} ({counts[name] or 'none to train on'})" for name in classes))
        logger.info("Validation: %s", f"{len(held):,} shapes" if held else "none")
        train, validation = ([(shape, classes.index(name)) for shape, name in part] for part in parts)
        arguments = {"classes": classes, "rotation": True} | config.values("features")
        return TrainingData(train, validation, arguments, provenance=self._provenance(config, held) | {"seen": seen})

    def _provenance(self, config: TrainingConfig, held: clouds.Files) -> dict[str, Any]:
        names = [] if self.held_folder else [self.folder.name(path) for path in held.paths]
        return {"validation_files": names} | config.values("label_field", "label_suffix", "columns", "up")


def _num_points(data: Sequence) -> int:
    return total_counts(data.surveys).total() if isinstance(data, Surveyed) else 0


def _listed(files: clouds.Files) -> str:
    names = ", ".join(path.name for path in files.paths[:3])
    return f"{names} and {len(files) - 3:,} more" if len(files) > 3 else names


def _reduced(cloud: clouds.PointCloud, num_points: int) -> clouds.PointCloud:
    """Only as many points as the network takes, so that all shapes fit in memory."""
    if cloud.faces is not None and len(cloud.faces):
        shape = clouds.sample_surface(cloud, num_points)
    elif len(rows := np.flatnonzero(np.isfinite(cloud.xyz).all(axis=1))):
        shape = cloud.select(np.random.default_rng(0).choice(rows, min(num_points, len(rows)), replace=False))
    else:
        raise NoPointsError(f"{cloud.name} has no point with finite coordinates.")
    shape.source = None  # It may hold all of the file's bytes.
    return shape
