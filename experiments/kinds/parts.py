"""Part segmentation on ShapeNetPart."""

from typing import Any

import pointasnl_tf as pa
from pointasnl_tf.data_prep.shapenet_part import ShapenetPart
from pointasnl_tf.experiments import common, network_flags
from pointasnl_tf.experiments.flags import Flags

DATA_SETS = ("shapenet_part",)
NETWORKS = {
    "pointasnl_part_seg": pa.models.PointASNLPartSegmenter,
    network_flags.COMPACT: pa.models.CompactPointASNLSegmenter,
    network_flags.POINT_ATTENTION: pa.models.PointAttentionSegmenter,
}


def define(flags: Flags) -> None:
    """Its other flags are those of shapes and scenes."""
    flags.define(str, "split", None, "ShapeNetPart: `all` takes every shape, from a folder without split lists.")


def builder(flags: Flags, data_set: str) -> Any:
    return pa.data_prep.make_builder(
        data_set, flags.required("data"), flags.prepared_dir, use_lists=flags.split != "all"
    )


def training(flags: Flags) -> pa.tasks.TrainingPlan:
    if (name := flags.model or "pointasnl_part_seg") not in NETWORKS:
        raise ValueError(f"--model {name} cannot label parts. Use one of: {', '.join(NETWORKS)}.")
    if flags.split not in (None, "test", "all"):
        raise ValueError("ShapeNetPart is reported on test. Leave --split out, or train on every shape with `all`.")
    source = builder(flags, flags.dataset)
    normals = source.has_normals if flags.normal is None else flags.normal
    if normals and not source.has_normals:
        raise ValueError(f"{flags.data} has no normals. Add --normal False to train on positions alone.")
    arguments = network_flags.arguments(flags, name) | {"num_categories": len(source.categories)}
    if name == network_flags.POINT_ATTENTION:
        arguments["up_axis"] = "xyz".index(source.up)
    network = NETWORKS[name](len(source.classes), 3 * normals, **arguments)
    settings = flags.given(num_points="num_point") | {"normals": normals, "up": source.up}
    task = pa.tasks.PartSegmenter(network, source.classes, source.categories, common.recipe(flags), **settings)
    if flags.split == "all":
        task.provenance.settings = {"seen": ["all", "train", "validation", "test"]}
        return pa.tasks.TrainingPlan(task, source.load("unsplit"))
    task.provenance.settings = {"seen": ["all", "train", "validation"]}
    data, validation = source.load("train"), source.load("validation")
    return (
        pa.tasks.TrainingPlan(task, data + validation)
        if flags.trainval
        else pa.tasks.TrainingPlan(task, data, validation)
    )


def from_checkpoint(flags: Flags, path: str) -> pa.tasks.Task:
    raise ValueError(f"{path} is a checkpoint of the original release, which has no part segmenter.")


def evaluate(flags: Flags, task: pa.tasks.Task, data_set: str, workers: pa.training.Workers) -> None:
    if not isinstance(task, pa.tasks.PartSegmenter) or task.classes != ShapenetPart.classes:
        raise ValueError(f"{flags.model_path} does not label the parts of {data_set}.")
    source = builder(flags, data_set)
    if task.normals and not source.has_normals:
        raise ValueError(f"{flags.data} has no normals, which the model takes. Use the layout that ends in _normal.")
    if "num_point" in flags.typed:
        task = pa.tasks.with_settings(task, num_points=flags.num_point)
    split, num_votes, dump_dir = flags.split or "test", flags.num_votes, flags.dump_dir
    flags.refuse_unread()
    data = source.load("unsplit" if split == "all" else split)
    scores = workers.pool(task.score(workers.share(data), num_votes))
    if workers.is_chief:
        pa.training.write_report(scores, dump_dir, data_set=data_set, split=split, num_votes=num_votes)
        pa.tasks.write_part_gallery(f"{dump_dir}/parts.png", task, data)
        if split in task.provenance.settings.get("seen", ()):
            print(f"The model was trained or chosen on shapes of the split {split!r}, which flatters its scores.")
        print(f"{scores}\nWrote metrics.json, confusion.png and parts.png to {dump_dir}")
