"""Shape classification on ModelNet."""

from pathlib import Path
from typing import Any

import numpy as np

import pointasnl_tf as pa
from pointasnl_tf.experiments import common, network_flags
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.tasks.shape_classifier import network_for_recipe

DATA_SETS = ("modelnet10", "modelnet40")
_SWEEPS = {"noise": pa.tasks.noise_sweep, "sparsity": pa.tasks.sparsity_sweep}


def define(flags: Flags) -> None:
    flags.define(bool, "uniform", False, "Shapes: choose the points by farthest point sampling.")
    if flags.command != "prepare":
        flags.define(bool, "normal", None, "Shapes: take normals as features.")
    if flags.command == "train":
        flags.define(bool, "rotation", False, "Shapes: turn and tilt them in training.")
        flags.define(float, "val_fraction", None, "The share of the training data that picks the best model.", 0)
    if flags.command == "evaluate":
        flags.define(bool, "noise", False, "Shapes: also score with 1, 10, 50 and 100 points moved at random.")
        flags.define(bool, "sparsity", False, "Shapes: also score with fewer points, down to 64.")


def builder(flags: Flags, data_set: str, task: pa.tasks.ShapeClassifier | None = None) -> Any:
    uniform, num_points = (task.uniform, task.num_points) if task else (flags.uniform, flags.num_point or 1024)
    source = flags.required("data")
    return pa.data_prep.make_builder(data_set, source, flags.prepared_dir, num_points=None if uniform else num_points)


def training(flags: Flags) -> pa.tasks.TrainingPlan:
    if flags.model not in (None, "pointasnl_cls"):
        raise ValueError(f"--model {flags.model} cannot classify shapes. Use pointasnl_cls.")
    source = builder(flags, flags.dataset)
    if flags.normal and not source.has_normals:
        raise ValueError(f"{flags.data} has no normals. Add --normal False to train on positions alone.")
    recipe, arguments = common.recipe(flags), network_flags.arguments(flags, "pointasnl_cls")
    network = network_for_recipe(recipe, len(source.classes), 3 if flags.normal else 0, **arguments)
    task = _task(flags, network, recipe=recipe, rotation=flags.rotation)
    task.provenance.settings = flags.given("val_fraction")
    return pa.tasks.TrainingPlan(task, *_hold_out(source.load("train"), flags.val_fraction or 0))


def from_checkpoint(flags: Flags, path: str) -> pa.tasks.ShapeClassifier:
    network = pa.models.load_release_checkpoint(path, feature_channels=3 if flags.normal else 0)
    count = len(pa.data_prep.BUILDERS[flags.dataset].classes)
    if not isinstance(network, pa.models.PointASNLClassifier) or network.num_classes != count:
        raise ValueError(
            f"{path} is a {type(network).__name__} of {network.num_classes} classes, not {flags.dataset}'s."
        )
    return _task(flags, network)


def evaluate(flags: Flags, task: pa.tasks.Task, data_set: str, workers: pa.training.Workers) -> None:
    if not isinstance(task, pa.tasks.ShapeClassifier) or task.classes != pa.data_prep.BUILDERS[data_set].classes:
        raise ValueError(f"{flags.model_path} is no classifier of the classes of {data_set}.")
    if "normal" in flags.typed and flags.normal != bool(task.features):
        raise ValueError(f"--normal contradicts {flags.model_path}, which knows its own features. Leave it out.")
    if "num_point" in flags.typed:
        task = pa.tasks.with_settings(task, num_points=flags.num_point)
    source = builder(flags, data_set, task)
    if task.features and not source.has_normals:
        raise ValueError(f"{flags.data} has no normals, which the model takes. Was it trained with --normal False?")
    split, num_votes, dump_dir = flags.split or "test", flags.num_votes, flags.dump_dir
    asked = [name for name in _SWEEPS if getattr(flags, name)]
    flags.refuse_unread()
    if split == "validation" and (fraction := task.provenance.settings.get("val_fraction")):
        data = _hold_out(source.load("train"), fraction)[1]
    else:
        data = source.load(split)
    share = workers.share(data)
    sweeps = {name: _SWEEPS[name](task, share, num_votes).pooled(workers) for name in asked}
    # Each sweep begins with the shapes as they are.
    plain = [next(iter(sweep.scores.values())) for sweep in sweeps.values()]
    scores = plain[0] if plain else workers.pool(task.score(share, num_votes))
    if workers.is_chief:
        extra = {f"accuracy_with_{name}": sweep.accuracy for name, sweep in sweeps.items()}
        pa.training.write_report(scores, dump_dir, data_set=data_set, split=split, num_votes=num_votes, **extra)
        for name, sweep in sweeps.items():
            sweep.write(Path(dump_dir, name))
        written = ["metrics.json", "confusion.png", *(f"{name}.{kind}" for name in sweeps for kind in ("csv", "png"))]
        print(scores, *sweeps.values(), f"Wrote {', '.join(written)} to {dump_dir}", sep="\n\n")


def _task(flags: Flags, network: Any, **kwargs: Any) -> pa.tasks.ShapeClassifier:
    known = pa.data_prep.BUILDERS[flags.dataset]
    kwargs |= flags.given("uniform", num_points="num_point")
    features = pa.clouds.NORMAL if flags.normal else ()
    return pa.tasks.ShapeClassifier(network, known.classes, features=features, up=known.up, **kwargs)


def _hold_out(data: Any, fraction: float) -> tuple[Any, Any]:
    """The same split for every --seed, so that runs can be compared."""
    count = int(np.ceil(fraction * len(data)))
    if count >= len(data):
        raise ValueError(f"--val_fraction {fraction} leaves nothing to train on.")
    order = np.random.RandomState(0).permutation(len(data))  # This generator never changes.
    return data.select(sorted(order[count:])), data.select(sorted(order[:count]))
