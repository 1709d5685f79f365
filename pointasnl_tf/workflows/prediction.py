"""Labelled files from unlabelled ones."""

import csv
import dataclasses
import functools
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pointasnl_tf import clouds, tasks, training
from pointasnl_tf.clouds.writing import check_output
from pointasnl_tf.errors import InputError
from pointasnl_tf.workflows.config import PredictionConfig
from pointasnl_tf.workflows.devices import choose_strategy
from pointasnl_tf.workflows.folder_layout import Folder, reading_options
from pointasnl_tf.workflows.outputs import Outputs, input_files
from pointasnl_tf.workflows.saved_models import load_task
from pointasnl_tf.workflows.sources import kind_of
from pointasnl_tf.workflows.tiles import Tiles

logger = logging.getLogger(__name__)

Answers = tuple[np.ndarray, np.ndarray]  # Each point's class id, and the confidence in it.


@dataclasses.dataclass
class Outcome:
    """The files that were written, and for each input that failed, why."""

    written: list[Path] = dataclasses.field(default_factory=list)
    failures: dict[Path, str] = dataclasses.field(default_factory=dict)


def predict(config: PredictionConfig) -> Outcome:
    """Labels `config.input` with the model at `config.model_path`, and reports on it."""
    workers = training.Workers(choose_strategy(config))
    outcome = _predict(config, load_task(config), workers)
    count = len(outcome.written)
    logger.info("Wrote %s", outcome.written[0] if count == 1 else f"{count:,} files to {config.output}")
    if outcome.failures:
        logger.error("%s", "\n  ".join([f"Failed ({len(outcome.failures):,}):", *outcome.failures.values()]))
    return outcome


def predict_files(task: tasks.Task, input: str | os.PathLike, output: str | os.PathLike, **settings: Any) -> Outcome:
    """Writes each cloud again, with a prediction and its confidence for every point. A classifier writes a CSV table.

        predict_files(task, "tiles", "labelled", output_format="laz")

    Args:
        input: A file, or a folder. A folder's bad files are listed in the outcome, and a lone one raises its error.
        output: A file for a file, or a folder, in which the files keep their names and subfolders.
        settings: Those of `PredictionConfig`.
    """
    config = PredictionConfig.load(input=input, output=output, **settings)
    return _predict(config, task, training.Workers(tf.distribute.get_strategy()))


def _predict(config: PredictionConfig, task: Any, workers: training.Workers) -> Outcome:
    kind, input, output = kind_of(task), Path(config.input), Path(config.output)
    config.refuse_unused({"own", kind})
    folder = Folder.find(input, reading_options(config, task))
    if kind == "shapes":  # There is one table to write.
        return _classify(config, task, folder, input, output) if workers.is_chief else Outcome()
    files = input_files(folder, input, output, needs_labels=bool(config.keep_labels))
    outputs, outcome = Outputs(folder, files, input, output, config.output_format), Outcome()
    if kind == "scenes":
        answer = functools.partial(_label_scene, config, task, Tiles(task, files, config.context))
    elif config.category is None:
        raise InputError(f"`category` is required. There are: {', '.join(task.categories.names)}.")
    else:
        answer = functools.partial(_label_parts, config, task, task.categories.number(config.category))

    def label(path: Path) -> None:
        cloud = clouds.read(path, **files.options)
        outcome.written.append(outputs.write(cloud, *answer(cloud), config.color_by_class))

    outcome.failures = _for_each(workers.share(files.paths), label, skip_failures=input.is_dir())
    return outcome


def _label_scene(
    config: PredictionConfig, task: tasks.SceneSegmenter, tiles: Tiles, cloud: clouds.PointCloud
) -> Answers:
    kept = np.flatnonzero(np.isin(cloud.labels, list(config.keep_labels))) if config.keep_labels else None
    labeling = task.labeling(cloud, config.num_votes, tiles.context(cloud), probabilities=bool(config.label_map))
    ids, confidence = _merged(labeling, config.label_map) if config.label_map else (labeling.ids, labeling.confidence)
    if kept is not None:
        ids[kept], confidence[kept] = cloud.labels[kept], 0
    return ids, confidence


def _label_parts(
    config: PredictionConfig, task: tasks.PartSegmenter, category: int, cloud: clouds.PointCloud
) -> Answers:
    ids, probabilities = task.labeling(cloud, category, config.num_votes)
    return ids, probabilities.max(axis=1)


def _classify(
    config: PredictionConfig, task: tasks.ShapeClassifier, folder: Folder, input: Path, output: Path
) -> Outcome:
    """Writes a CSV table with the file, class, class id and confidence of each shape."""
    if output.is_dir() or not output.suffix:
        output /= "classes.csv"
    if output.suffix.lower() != ".csv":
        raise InputError(f"{output}: a classifier writes a table, so the name must end in .csv.")
    check_output(output, input)
    files, rows = input_files(folder, input, output, needs_labels=False), [("file", "class", "class_id", "confidence")]
    if output.resolve().exists() and not output.resolve().read_bytes().startswith(b"file,class,class_id,confidence"):
        raise InputError(f"{output} exists and is no table of classes, so it is not overwritten.")

    def classify(path: Path) -> None:
        shapes = clouds.read_all(path, **files.options)
        for number, probabilities in enumerate(task.probabilities(shapes, config.num_votes)):
            best, name = probabilities.argmax(), folder.name(path) + (f"[{number}]" if len(shapes) > 1 else "")
            answer = _as_text(task.classes.names[best]), str(task.classes.ids[best]), f"{probabilities[best]:.4f}"
            rows.append((_as_text(name), *answer))

    failures = _for_each(files.paths, classify, skip_failures=input.is_dir())
    with clouds.atomic_path(output) as path, path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows(rows)
    return Outcome([output], failures)


def _merged(labeling: tasks.Labeling, label_map: Mapping[int, int]) -> Answers:
    """Once the probabilities of classes that map to one id are added up."""
    ids, groups = np.unique([label_map.get(id_, id_) for id_ in labeling.classes.ids], return_inverse=True)
    totals = labeling.probabilities @ np.eye(len(ids), dtype=np.float32)[groups]
    return np.where(labeling.indices < 0, labeling.ids, ids[totals.argmax(axis=1)]), totals.max(axis=1)


def _for_each(paths: Sequence[Path], work: Callable[[Path], None], skip_failures: bool) -> dict[Path, str]:
    failures = {}
    for path in training.progress_bar(paths, "files", "file", disable=len(paths) == 1):
        try:
            work(path)
        except (InputError, OSError, MemoryError, tf.errors.OpError) as error:
            if not skip_failures:
                raise
            message = str(error) or type(error).__name__
            failures[path] = message if path.name in message else f"{path}: {message}"
    return failures


def _as_text(cell: str) -> str:
    """Keeps a spreadsheet from taking a name for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
