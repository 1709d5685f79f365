"""The user's own files: scenes with a label for each point, or shapes in a subfolder for each class."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

import pointasnl_tf as pa
from pointasnl_tf.clouds.formats import READABLE
from pointasnl_tf.experiments import common, file_flags, network_flags, scene_flags
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.tasks.files import holds_shapes, plan_scenes, plan_shapes
from pointasnl_tf.tasks.scene_report import write_comparison
from pointasnl_tf.tasks.scene_setup import RECIPE
from pointasnl_tf.tasks.shape_classifier import network_for_recipe

DATA_SETS = (None, "own")
_MAX_PICTURES = 4
_IN_NO_BENCHMARK_ROOT = set(READABLE) - {".txt", ".tsv", ".h5"}


def define(flags: Flags) -> None:
    if flags.command == "prepare":
        return
    file_flags.define(flags)
    default = "0 in LAS; `none` makes it a class" if flags.command == "train" else "those that the model lacks"
    flags.define(
        list, "ignore_labels", None, f"Ids that count as unlabelled, beside negative ones. Default: {default}."
    )
    if flags.command == "train":
        flags.define(str, "val_data", None, "Files that pick the best model. Default: 15% of --data.")
        flags.define(list, "class_names", None, "Names in order of id, or pairs as in 2:ground,6:roof.")
        flags.define(
            list, "features", None, "Fields to learn from, as in rgb,intensity, or none. Default: see the log."
        )
        flags.define(str, "pretrain_dir", None, "A model, run folder or release checkpoint to fine-tune.")


def is_plain_files(data: str) -> bool:
    """Whether `data` is a cloud or a folder of clouds, and so no benchmark's download."""
    path = Path(data)
    return path.is_file() or any(each.suffix.lower() in _IN_NO_BENCHMARK_ROOT for each in path.glob("*"))


def builder(flags: Flags, data_set: str | None) -> Any:
    raise ValueError("Only the benchmark sets need preparing.")


def training(flags: Flags) -> pa.tasks.TrainingPlan:
    data, reading = flags.required("data"), file_flags.reading(flags)
    pretrained = pa.tasks.load_pretrained(flags.pretrain_dir) if flags.pretrain_dir else None
    settings = reading | flags.given("val_data", "val_fraction", "features", num_points="num_point")
    if settings.get("features") == ["none"]:
        settings["features"] = []
    if holds_shapes(data, **reading):
        plan = plan_shapes(data, pretrained=pretrained, **settings | _shape_settings(flags))
    else:
        plan = plan_scenes(data, pretrained=pretrained, **settings | _scene_settings(flags))
    if not flags.given("max_epoch", "max_minutes"):
        epochs, minutes = plan.options["epochs"], plan.options["max_minutes"]
        print(f"Length:     {epochs:,} epochs, or {minutes:g} minutes if that is less. Change it with --max_minutes.")
    return plan


def from_checkpoint(flags: Flags, path: str) -> pa.tasks.Task:
    raise ValueError(f"{path} is a checkpoint of the original release. Name its experiment with --preset.")


def evaluate(flags: Flags, task: pa.tasks.Task, data_set: str | None, workers: pa.training.Workers) -> None:
    data, dump_dir = flags.required("data"), Path(flags.dump_dir)
    pictures: list[Path] = []
    options = flags.given("split", "num_votes", "columns", "unit")

    def draw(cloud: pa.clouds.PointCloud, truth: np.ndarray, predicted: np.ndarray) -> None:
        if workers.is_chief and len(pictures) < _MAX_PICTURES:
            pictures.append(dump_dir / f"{Path(cloud.name).stem}.png")
            write_comparison(
                pictures[-1], cloud.with_fields(**{str(cloud.label_field): truth}), predicted, task.classes
            )

    if isinstance(task, pa.tasks.SceneSegmenter):
        options |= file_flags.reading(flags) | flags.given("context") | {"label_map": file_flags.label_map(flags)}
        options |= {"ignore_labels": file_flags.ids(flags, "ignore_labels") or (), "watcher": draw}
    flags.refuse_unread()
    scores = pa.tasks.score_files(task, data, workers=workers, **options)
    if workers.is_chief:
        pa.training.write_report(scores, dump_dir, data=data, num_votes=options["num_votes"])
        print(f"{scores}\nWrote metrics.json and pictures to {dump_dir}")


def _scene_settings(flags: Flags) -> dict[str, Any]:
    settings = flags.given("voting", cell_size="first_subsampling_dl") | {
        "ignore_labels": file_flags.ids(flags, "ignore_labels"),
        "label_map": file_flags.label_map(flags),
        "class_names": file_flags.class_names(flags),
        "recipe": common.recipe(flags, RECIPE.name, batch_size=RECIPE.batch_size),
    }
    if flags.typed & network_flags.NAMES or not flags.pretrain_dir:
        settings["make_network"] = functools.partial(scene_flags.network, flags, default=network_flags.COMPACT)
    return settings


def _shape_settings(flags: Flags) -> dict[str, Any]:
    if flags.model not in (None, "pointasnl_cls"):
        raise ValueError(
            f"{flags.data} has a subfolder for each class of shapes, which --model {flags.model} cannot learn."
        )
    settings = flags.given(*flags.typed & {"rotation", "uniform"}) | {"recipe": common.recipe(flags, "modern")}
    if flags.normal is not None:
        settings["features"] = pa.clouds.NORMAL if flags.normal else ()
    if flags.typed & network_flags.NAMES - {"model"}:
        arguments = network_flags.arguments(flags, "pointasnl_cls")
        settings["make_network"] = functools.partial(network_for_recipe, settings["recipe"], **arguments)
    return settings
