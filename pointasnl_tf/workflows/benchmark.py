"""A benchmark's download as a data source."""

import logging
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pointasnl_tf import clouds, data_prep, models, tasks, training
from pointasnl_tf.errors import InputError
from pointasnl_tf.workflows import benchmark_views
from pointasnl_tf.workflows.config import DataSettings, EvaluationConfig, LabeledDataSettings, PrepareConfig
from pointasnl_tf.workflows.sources import ScoringData, TrainingData, kind_of
from pointasnl_tf.workflows.training_config import TrainingConfig

logger = logging.getLogger(__name__)

_MIN_EPOCH_CROPS = 256  # Beyond the original code's recipe.
_DEFAULT_NETWORKS = {"shapes": "pointasnl_cls", "scenes": "pointasnl_sem_seg_res", "parts": "pointasnl_part_seg"}


class Benchmark:
    def __init__(self, name: str) -> None:
        if name not in data_prep.BUILDERS:
            raise InputError(
                f"Name the data with `preset`, or with `dataset` as own or {', '.join(data_prep.BUILDERS)}."
            )
        self.name = name
        self.known: Any = data_prep.BUILDERS[name]
        self.kind = self.known.TASK
        self.default_network = _DEFAULT_NETWORKS[self.kind]

    def default_recipe(self, config: Any, pretrained: Any, classes: Any = None) -> training.Recipe:
        return training.Recipe(batch_size=4 if self.kind == "scenes" else 16)

    def words(self, config: DataSettings, recipe: training.Recipe | None) -> set[str]:
        """What describes a job on it, which makes a task if there is a `recipe`."""
        words = {"benchmark", self.kind, *self.known.OPTIONS}
        if self.kind == "scenes" and recipe:
            is_grid = benchmark_views.uses_grid(config, recipe.scene_view)
            words |= {self.known.DEFAULTS.feature_setting, "grid" if is_grid else "blocks"}
        return words

    def builder(self, config: DataSettings, is_grid: bool = False, num_points: int | None = 1024, **choice: Any) -> Any:
        """`num_points` is for shapes, and `is_grid` and `choice`, the arguments of `SplitChoice`, are for scenes."""
        if self.kind == "shapes":
            choice = {"num_points": num_points}
        elif self.kind == "parts":
            choice = {"use_lists": config.split != "all"}
        own = {"surface": is_grid} | config.values("split_dir")
        choice |= {name: value for name, value in own.items() if name in self.known.OPTIONS}
        return data_prep.make_builder(self.name, config.data, config.prepared_dir, **choice)

    def training_data(
        self, config: TrainingConfig, recipe: training.Recipe, resumed: tasks.Task | None
    ) -> TrainingData:
        if self.kind == "scenes":
            data = self._scenes(config, recipe, resumed)
        else:
            data = self._shapes(config) if self.kind == "shapes" else self._parts(config)
        data.provenance["data_set"] = self.name
        return data

    def fit_to_task(self, data: TrainingData, task: tasks.Task) -> dict[str, Any]:
        """The defaults of the run. Its length is the preset's or the user's to say."""
        is_longer = self.kind == "scenes" and task.recipe.scene_view != "original"
        return {"epoch_samples": max(len(data.train), _MIN_EPOCH_CROPS)} if is_longer else {}

    def task_from_checkpoint(self, config: EvaluationConfig, path: Path) -> tasks.Task:
        """A task around a checkpoint of the original code, which holds nothing but weights."""
        if self.kind == "parts":
            raise InputError(f"{path} is a checkpoint of the original code, which has no part segmenter.")
        classes = self.known.classes
        if self.kind == "scenes":
            view = benchmark_views.scene_view(config, self.known.DEFAULTS, "original")
            channels, outputs = view["encoding"].channels, (len(classes), len(classes) + 1)
        else:
            view = {"features": clouds.NORMAL if config.normal else (), "up": self.known.up, "uniform": config.uniform}
            channels, outputs = len(view["features"]), (len(classes), len(classes))
        try:
            network = models.load_release_checkpoint(os.fspath(path), feature_channels=channels)
        except InputError as error:
            raise InputError(f"{error} Do `preset` and the features match its training?") from error
        if (
            isinstance(network, models.PointASNLClassifier) != (self.kind == "shapes")
            or network.num_classes not in outputs
        ):
            found = f"{type(network).__name__} of {network.num_classes} outputs"
            raise InputError(f"{path} is a {found}, which does not fit the {len(classes)} classes of {self.name}.")
        return (tasks.SceneSegmenter if self.kind == "scenes" else tasks.ShapeClassifier)(network, classes, **view)

    def scoring_data(self, config: EvaluationConfig, task: Any, workers: training.Workers) -> ScoringData:
        if kind_of(task) != self.kind or task.classes != self.known.classes:
            raise InputError(f"The model does not have the task and the classes of {self.name}.")
        if self.kind == "scenes":
            return self._scenes_to_score(config, task, workers)
        builder = self.builder(config, num_points=None if getattr(task, "uniform", False) else task.num_points)
        self._require_normals(builder, clouds.NORMAL[0] in task.features)
        split = config.split or "test"
        if self.kind == "shapes" and split == "validation" and task.provenance.val_fraction:
            data = _hold_out(builder.load("train"), task.provenance.val_fraction)[1]
        else:
            data = builder.load("unsplit" if split == "all" else split)
        share, is_seen = workers.share(data), split in task.provenance.seen
        return ScoringData(share, {"data_set": self.name, "split": split}, lambda: len(share) if is_seen else 0)

    def _shapes(self, config: TrainingConfig) -> TrainingData:
        builder = self.builder(config, num_points=None if config.uniform else config.num_points or 1024)
        self._require_normals(builder, config.normal)
        train, validation = _hold_out(builder.load("train"), config.val_fraction or 0)
        provenance = {"val_fraction": config.val_fraction, "seen": ["train"]}
        return TrainingData(train, validation, {"features": ()}, provenance=provenance)

    def _parts(self, config: TrainingConfig) -> TrainingData:
        if config.split not in (None, "test", "all"):
            raise InputError(f"{self.name} is reported on test. Leave `split` out, or train on all with `split=all`.")
        builder, seen = self.builder(config), ["all", "train", "validation"]
        self._require_normals(builder, config.normal)
        if config.split == "all":
            data, seen = TrainingData(builder.load("unsplit")), [*seen, "test"]
        elif config.trainval:
            data = TrainingData(builder.load("train") + builder.load("validation"))
        else:
            data = TrainingData(builder.load("train"), builder.load("validation"))
        data.arguments = {"categories": builder.categories, "normals": builder.has_normals, "up": builder.up}
        data.network_options, data.provenance = {"up_axis": "xyz".index(builder.up)}, {"seen": seen}
        return data

    def _scenes(self, config: TrainingConfig, recipe: training.Recipe, resumed: Any) -> TrainingData:
        view = benchmark_views.scene_view(config, self.known.DEFAULTS, recipe.scene_view)
        choice = _scored_scenes(config) | config.values("val_scenes", "train_scenes", "trainval")
        choice |= {"report": config.split} if config.split else {}
        builder = self.builder(config, (resumed.cropping if resumed else view["cropping"]).subsample, **choice)
        choice |= {"split_dir": str(builder.split_dir)} if getattr(builder, "split_dir", None) else {}
        seen = builder.splits["train"] + builder.splits["holdout"]
        return TrainingData(
            builder.load("train"),
            builder.load("holdout") if builder.splits["holdout"] else (),
            view,
            benchmark_views.network_options(self.known.DEFAULTS, view["cropping"], view["encoding"]),
            {"splits": choice, "seen": seen},
            builder.data_dir_root,
        )

    def _scenes_to_score(self, config: EvaluationConfig, task: Any, workers: training.Workers) -> ScoringData:
        """As the settings say, and otherwise as in training."""
        split, choice = config.split or "reported", dict(task.provenance.splits)
        if not Path(choice.get("split_dir", ".")).is_dir():
            del choice["split_dir"]
        if scored := _scored_scenes(config):
            split, choice = "reported", scored | {name: choice[name] for name in choice.keys() & {"split_dir"}}
        elif split not in ("train", "holdout"):  # This folder need not hold the training scenes.
            choice = {name: choice[name] for name in choice.keys() - {"train_scenes", "val_scenes"}}
        builder = self.builder(config, task.cropping.subsample, **choice)
        data = builder.load(split)
        share: Any = workers.share(data)
        return ScoringData(
            share,
            {"data_set": self.name, "split": split, "scenes": len(data)},
            lambda: len(set(task.provenance.seen) & set(share.names)),
            write_submission=builder.write_submission,
            official_mean_iou=builder.official_mean_iou,
        )

    def _require_normals(self, builder: Any, are_needed: bool | None) -> None:
        if are_needed and not builder.has_normals:
            raise InputError(f"{builder.source} has no normals. A model for it must be trained with `normal=False`.")


def prepare(config: PrepareConfig) -> None:
    """Converts a benchmark's download for fast reading. Training and evaluation do this when they have to.

    Args:
        config: The preset and the download's folder.
    """
    if config.dataset in (None, "own"):
        raise InputError("`preset` is required: only the benchmark sets need preparing.")
    source, recipe = Benchmark(config.dataset), training.Recipe.named(config.recipe or "release")
    config.refuse_unused({"new", *source.words(config, recipe)})
    is_grid = benchmark_views.uses_grid(config, recipe.scene_view)
    builder = source.builder(config, is_grid, None if config.uniform else config.num_points or 1024)
    builder.prepare()
    counts = ", ".join(f"{len(sources):,} {split}" for split, sources in builder.sources.items())
    logger.info("%s is ready (%s): %s", source.name, counts, builder.data_dir)


def _scored_scenes(config: LabeledDataSettings) -> dict[str, Any]:
    return config.values("test_area", "test_scenes")


def _hold_out(data: Any, fraction: float) -> tuple[Sequence, Sequence]:
    """The same split for every seed, so that runs can be compared."""
    if (count := math.ceil(fraction * len(data))) >= len(data):
        raise InputError(f"`val_fraction={fraction}` leaves nothing to train on.")
    order = np.random.RandomState(0).permutation(len(data))  # This generator never changes.
    return data.select(sorted(order[count:])), data.select(sorted(order[:count]))
