"""Scoring a model on the user's labelled files or on a benchmark."""

import functools
import logging
import os
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pointasnl_tf import clouds, ops, tasks, training
from pointasnl_tf.clouds.formats import READABLE
from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks.scene_labeler import context_rows
from pointasnl_tf.workflows.config import EvaluationConfig
from pointasnl_tf.workflows.devices import choose_strategy, with_precision
from pointasnl_tf.workflows.figures.comparison import write_comparison
from pointasnl_tf.workflows.figures.part_gallery import write_part_gallery
from pointasnl_tf.workflows.figures.robustness import noise_sweep, sparsity_sweep
from pointasnl_tf.workflows.own_scoring import own_scoring_data
from pointasnl_tf.workflows.saved_models import load_task
from pointasnl_tf.workflows.sources import ScoringData, kind_of

logger = logging.getLogger(__name__)

_MAX_PICTURES = 4
_IN_NO_BENCHMARK_ROOT = set(READABLE) - {".txt", ".tsv", ".h5"}


def evaluate(config: EvaluationConfig) -> training.Scores:
    """Scores the model at `config.model_path`, and writes metrics.json and pictures to `config.dump_dir`.

    Args:
        config: The model, the labelled data and any other settings.
    """
    workers = training.Workers(choose_strategy(config))
    checkpoints: list[Path] = []
    task = load_task(config, functools.partial(_load, config, checkpoints))
    path = Path(config.data)
    is_own = path.is_file() or any(each.suffix.lower() in _IN_NO_BENCHMARK_ROOT for each in path.glob("*"))
    name = config.dataset or (None if is_own else task.provenance.data_set)
    return _score(config, task, name, workers, Path(config.dump_dir), is_new=bool(checkpoints))


def score_files(task: tasks.Task, data: str | os.PathLike, **settings: Any) -> training.Scores:
    """Labels files as `predict_files` does, and scores the result against their own labels.

    Args:
        task: The model.
        data: A labelled file, or a folder of them.
        **settings: Those of `EvaluationConfig`. A `preset` or `dataset` scores a benchmark. Only with a `dump_dir` is
            anything written.

    Example:
        ```python
        print(pa.workflows.score_files(pa.tasks.from_pretrained("airborne"), "labelled_tiles"))
        ```
    """
    config = EvaluationConfig.load(data=data, **settings)
    folder = Path(config.dump_dir) if "dump_dir" in config.given else None
    return _score(config, task, config.dataset, training.Workers(tf.distribute.get_strategy()), folder)


def _benchmark(name: str) -> Any:
    from pointasnl_tf.workflows.benchmark import Benchmark  # tensorflow-datasets is slow to import.

    return Benchmark(name)


def _load(config: EvaluationConfig, checkpoints: list[Path], path: Path) -> tasks.Task:
    if not (Path(f"{path}.index").exists() or path.suffix == ".index"):
        return tasks.load(path)
    if config.dataset in (None, "own"):
        raise InputError(f"{path} is a checkpoint of the original code. Name its experiment with `preset`.")
    checkpoints.append(Path(str(path).removesuffix(".index")))
    return _benchmark(config.dataset).task_from_checkpoint(config, checkpoints[-1])


def _score(
    config: EvaluationConfig,
    task: Any,
    data_set: str | None,
    workers: training.Workers,
    folder: Path | None,
    is_new: bool = False,
) -> training.Scores:
    """Each worker scores its share, and the chief reports. A task `is_new` if it was made around a checkpoint."""
    kind, benchmark = kind_of(task), None if data_set in (None, "own") else _benchmark(data_set)
    words = benchmark.words(config, task.recipe if is_new else None) if benchmark else {"own", kind}
    config.refuse_unused({"evaluation", *words, *(["new"] if is_new else [])})
    if "normal" in config.given and config.normal != bool(task.features):
        raise InputError("`normal` contradicts the model, which knows its own features. Leave it out.")
    changeable = {"voting"} if kind == "scenes" else {"num_points"}
    if changes := config.values(*changeable if is_new else changeable & config.given):
        task = tasks.with_settings(task, **changes)
    task = with_precision(task, config)
    if benchmark:
        data = benchmark.scoring_data(config, task, workers)
    else:
        data = own_scoring_data(config, task, workers, is_reported=folder is not None)
    scores, extra = _SCORERS[kind](config, task, data, workers, folder)
    if num_seen := int(workers.sum(np.array([data.num_seen()]))[0]):
        logger.warning("The model was trained or chosen on %s of these, so the scores are too high.", f"{num_seen:,}")
    if not scores.support.any() and not data.write_submission:
        known = ", ".join(map(str, task.classes.ids))
        raise InputError(
            f"{config.data}: no point has one of the model's class ids, {known}. `label_map` translates ids."
        )
    if folder and data.survey:
        data.survey.write(folder, workers)
        logger.info("The lowest accuracy:\n%s\n", data.survey.report.worst())
    if folder and workers.is_chief:
        if scores.support.any():
            details = data.description | {f"seen_{'scenes' if kind == 'scenes' else 'shapes'}": num_seen}
            training.write_report(scores, folder, **details, num_votes=config.num_votes, **extra)
            shown = [f"{name} {value:.2%}" for name, value in extra.items() if isinstance(value, float)]
            logger.info("%s", "\n".join([str(scores), *shown]))
        else:
            logger.info("These scenes have no labels, so there are no scores.")
        logger.info("Wrote the results to %s", folder)
    return scores


def _score_shapes(
    config: EvaluationConfig, task: Any, data: Any, workers: training.Workers, folder: Path | None
) -> tuple[training.Scores, dict[str, Any]]:
    asked = {
        name: sweep for name, sweep in (("noise", noise_sweep), ("sparsity", sparsity_sweep)) if getattr(config, name)
    }
    sweeps = {name: sweep(task, data.examples, config.num_votes).pooled(workers) for name, sweep in asked.items()}
    for name, sweep in sweeps.items() if workers.is_chief else ():
        logger.info("%s\n", sweep)
        if folder:
            sweep.write(folder / name)
    plain = [next(iter(sweep.scores.values())) for sweep in sweeps.values()]  # Each begins with the shapes as they are.
    scores = plain[0] if plain else workers.pool(task.score(data.examples, config.num_votes))
    return scores, {f"accuracy_with_{name}": sweep.accuracy for name, sweep in sweeps.items()}


def _score_parts(
    config: EvaluationConfig, task: Any, data: Any, workers: training.Workers, folder: Path | None
) -> tuple[training.Scores, dict[str, Any]]:
    scores = workers.pool(task.score(data.examples, config.num_votes))
    if folder and workers.is_chief:
        write_part_gallery(folder / "parts.png", task, data.examples)
    return scores, {}


def _score_scenes(
    config: EvaluationConfig, task: Any, data: ScoringData, workers: training.Workers, folder: Path | None
) -> tuple[training.Scores, dict[str, Any]]:
    voxel_size = config.voxel_size or task.provenance.voxel_size
    pictures: list[Path] = []
    by_voxel = np.zeros((len(task.classes),) * 2, np.int64)

    def watch(cloud: clouds.PointCloud, labeling: tasks.Labeling) -> None:
        if voxel_size and cloud.label_field:
            by_voxel[:] += _voxel_confusion(cloud, labeling, voxel_size)
        if folder and data.write_submission:
            data.write_submission(folder / "submission", cloud.name, labeling.ids[~context_rows(cloud)])
        if folder and workers.is_chief and len(pictures) < (1 if data.write_submission else _MAX_PICTURES):
            pictures.append(folder / f"{'scene' if data.write_submission else Path(cloud.name).stem}.png")
            write_comparison(pictures[-1], cloud, labeling.ids, task.classes)

    scores = workers.pool(task.score(data.examples, config.num_votes, data.context, [watch, *data.watchers]))
    extra = {"official_mean_iou": data.official_mean_iou(scores)} if data.official_mean_iou else {}
    if voxel_size:
        voxels = workers.pool(training.Scores(by_voxel, task.classes.names))
        extra |= {f"voxel_{name}": value for name, value in voxels.summary().items()}
    return scores, extra


def _voxel_confusion(cloud: clouds.PointCloud, labeling: tasks.Labeling, size: float) -> np.ndarray:
    """Each voxel has the majority of its points' classes."""
    truth, xyz = labeling.classes.indices(cloud.labels), cloud.in_meters().xyz
    scored = (truth >= 0) & (labeling.indices >= 0)
    of_truth, of_answers = (
        ops.grid_subsample(xyz[scored], size, labels=each[scored]) for each in (truth, labeling.indices)
    )
    return training.confusion_matrix(np.asarray(of_truth.labels), np.asarray(of_answers.labels), len(labeling.classes))


_SCORERS = {"shapes": _score_shapes, "scenes": _score_scenes, "parts": _score_parts}
