"""Scene segmentation on S3DIS, ScanNet and SemanticKITTI."""

from pathlib import Path
from typing import Any

import pointasnl_tf as pa
from pointasnl_tf.experiments import common, scene_flags
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.experiments.kinds import scene_settings
from pointasnl_tf.experiments.scene_evaluation import evaluate_scenes
from pointasnl_tf.tasks.class_weights import weigh_classes

DATA_SETS = ("s3dis", "scannet", "semantic_kitti")
_MIN_EPOCH = 256  # Crops, beyond the release's recipe.


def define(flags: Flags) -> None:
    scene_flags.define(flags)
    flags.define(str, "split_dir", None, "ScanNet: the folder of scannetv2_{train,val,test}.txt. Default: --data.")
    if flags.command == "prepare":
        flags.define(tuple(pa.training.recipes.RECIPES), "recipe", None, "The recipe to prepare for.")
        return
    flags.define(bool, "with_rgb", True, "S3DIS and ScanNet: take colour as features.")
    flags.define(bool, "with_remission", False, "SemanticKITTI: take remission as a feature.")
    flags.define(list, "test_area", None, "The S3DIS areas or SemanticKITTI sequences to score, and not to train on.")
    flags.define(list, "test_scenes", None, "Scenes to score and not to train on, as in office_1,Area_6/hallway_*.")
    if flags.command == "train":
        flags.define(list, "val_scenes", None, "Scenes that pick the best model, and are not trained on.")
        flags.define(list, "train_scenes", None, "Scenes to train on. Default: the benchmark's training split.")
        flags.define(str, "split", None, "The split that you will report. With test, validation picks the best model.")
        flags.define(bool, "trainval", None, "Train on the validation split too, for the test server.")
    flags.define(float, "voxel_size", None, "Scenes: evaluate also scores voxels of this size, in metres.")


def builder(flags: Flags, data_set: str, is_grid: bool | None = None, **choice: Any) -> Any:
    if data_set == "scannet":
        is_grid = scene_settings.uses_grid(flags, flags.recipe) if is_grid is None else is_grid
        choice |= {"surface": is_grid} | flags.given("split_dir")
    return pa.data_prep.make_builder(data_set, flags.required("data"), flags.prepared_dir, **choice)


def training(flags: Flags) -> pa.tasks.TrainingPlan:
    recipe = common.recipe(flags, batch_size=4)
    settings = scene_settings.task_settings(flags, recipe.name)
    choice = _scored(flags) | flags.given("val_scenes", "train_scenes", "trainval", report="split")
    source = builder(flags, flags.dataset, **choice)
    extra = scene_settings.network_settings(flags, settings["cropping"], settings["encoding"])
    network = scene_flags.network(flags, len(source.classes), settings["encoding"].channels, **extra)
    data = source.load("train")
    holdout = source.load("holdout") if source.splits["holdout"] else None
    weights = weigh_classes(data, source.classes)
    task = pa.tasks.SceneSegmenter(network, source.classes, recipe=recipe, class_weights=weights, **settings)
    if getattr(source, "split_dir", None):
        choice["split_dir"] = str(source.split_dir)
    task.provenance.settings = {"splits": choice, "seen": source.splits["train"] + source.splits["holdout"]}
    task.provenance.settings |= flags.given("voxel_size")
    task.scratch_dir = source.data_dir_root
    options: dict[str, Any] = {} if recipe.is_release else {"epoch_samples": max(len(data), _MIN_EPOCH)}
    return pa.tasks.TrainingPlan(task, data, holdout, options)


def from_checkpoint(flags: Flags, path: str) -> pa.tasks.SceneSegmenter:
    settings = scene_settings.task_settings(flags, "release")
    classes = pa.data_prep.BUILDERS[flags.dataset].classes
    try:
        network = pa.models.load_release_checkpoint(path, feature_channels=settings["encoding"].channels)
    except ValueError as error:
        raise ValueError(f"{error} Do --preset, --with_rgb and --with_remission match its training?") from error
    if isinstance(network, pa.models.PointASNLClassifier) or network.num_classes - len(classes) not in (0, 1):
        kind = f"{type(network).__name__} of {network.num_classes} outputs"
        raise ValueError(f"{path} is a {kind}, which does not fit the {len(classes)} classes of {flags.dataset}.")
    return pa.tasks.SceneSegmenter(network, classes, **settings)


def evaluate(flags: Flags, task: pa.tasks.Task, data_set: str, workers: pa.training.Workers) -> None:
    if not isinstance(task, pa.tasks.SceneSegmenter) or task.classes != pa.data_prep.BUILDERS[data_set].classes:
        raise ValueError(f"{flags.model_path} does not label scenes with the classes of {data_set}.")
    split, choice = _what_to_score(flags, task.provenance.settings.get("splits", {}))
    source = builder(flags, data_set, isinstance(task.cropping, pa.pipelines.GridCrops), **choice)
    if "voting" in flags.typed:
        task.voting = flags.voting
    options: dict[str, Any] = {"voxel_size": task.provenance.settings.get("voxel_size")}
    options |= flags.given("num_votes", "voxel_size", "dump_dir")
    flags.refuse_unread()
    evaluate_scenes(task, source, split, workers, **options)


def _scored(flags: Flags) -> dict[str, Any]:
    choice = flags.given("test_area", "test_scenes")
    if not all(area.isdecimal() for area in choice.get("test_area", ())):
        raise ValueError(f"--test_area takes numbers, not {','.join(choice['test_area'])}.")
    return choice | ({"test_area": list(map(int, choice["test_area"]))} if "test_area" in choice else {})


def _what_to_score(flags: Flags, in_training: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """A split and the builder's arguments for it: as the flags say, and otherwise as in training."""
    split, scored, kept = flags.split or "reported", _scored(flags), dict(in_training)
    if not Path(kept.get("split_dir", ".")).is_dir():
        del kept["split_dir"]
    if scored:
        return "reported", scored | {name: kept[name] for name in kept.keys() & {"split_dir"}}
    if split not in ("train", "holdout"):  # This folder need not hold the training scenes.
        kept = {name: kept[name] for name in kept.keys() - {"train_scenes", "val_scenes"}}
    return split, kept
