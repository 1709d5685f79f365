"""Labelled files from unlabelled ones."""

import csv
import dataclasses
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pointasnl_tf import clouds
from pointasnl_tf.clouds.writing import check_output
from pointasnl_tf.tasks.files.layout import Folder, reading_options
from pointasnl_tf.tasks.files.paths import input_files, output_paths
from pointasnl_tf.tasks.files.tiles import Tiles
from pointasnl_tf.tasks.labeling import Labeling
from pointasnl_tf.tasks.part_segmenter import PartSegmenter
from pointasnl_tf.tasks.part_table import Category
from pointasnl_tf.tasks.scene_segmenter import SceneSegmenter
from pointasnl_tf.tasks.shape_classifier import ShapeClassifier
from pointasnl_tf.tasks.task import Task
from pointasnl_tf.training import Workers, progress_bar


@dataclasses.dataclass
class Outcome:
    """The files that were written, and for each input that failed, why."""

    written: list[Path] = dataclasses.field(default_factory=list)
    failures: dict[Path, str] = dataclasses.field(default_factory=dict)


def predict_files(task: Task, input: str | os.PathLike, output: str | os.PathLike, **options: Any) -> Outcome:
    """Labels a file, or every file below a folder, carrying on past bad ones. A lone bad file raises its error.

    `options` are those of `label_scenes`, `label_parts` or `classify_shapes`, by the kind of task.
    """
    if isinstance(task, ShapeClassifier):
        return classify_shapes(task, Path(input), Path(output), **options)
    if isinstance(task, SceneSegmenter):
        return label_scenes(task, Path(input), Path(output), **options)
    if isinstance(task, PartSegmenter):
        return label_parts(task, Path(input), Path(output), **options)
    raise ValueError(f"A {type(task).__name__} cannot label files.")


def label_scenes(
    task: SceneSegmenter,
    input: Path,
    output: Path,
    *,
    num_votes: int = 1,
    label_map: Mapping[int, int] | None = None,
    keep_labels: Collection[int] = (),
    color_by_class: bool = False,
    output_format: str | None = None,
    context: bool = True,
    workers: Workers | None = None,
    **reading: Any,
) -> Outcome:
    """Writes each cloud again, with a prediction and its confidence for every point.

    Args:
        output: A file for a file, or a folder, in which the files keep their names and subfolders.
        label_map: {a predicted id: the id to write for it}.
        keep_labels: Points that have one of these labels keep it, with a confidence of 0.
        output_format: A suffix for the files in an output folder. By default their own if writable, or .ply.
        context: Whether points near a border see the adjoining files.
        workers: To share the files among the processes of a distributed run.
        reading: For `clouds.read`. By default the files are read as the training files were.
    """
    folder = Folder.find(input, reading_options(task, reading))
    files = input_files(folder, input, output, needs_labels=bool(keep_labels))
    outputs = output_paths(folder, files.paths, input, output, output_format)
    tiles, outcome = Tiles(task, files, context), Outcome()

    def label(index: int) -> None:
        cloud = files[index]
        kept = np.isin(cloud.labels, list(keep_labels)) if keep_labels else None
        labeling = tiles.labeling(index, cloud, num_votes, probabilities=bool(label_map))
        answers = _merged(labeling, label_map) if label_map else (labeling.ids, labeling.confidence)
        ids, confidence = (values[: len(cloud)] for values in answers)
        if kept is not None:
            ids[kept], confidence[kept] = cloud.labels[kept], 0
        clouds.write(outputs[index], cloud, ids, confidence, color_by_class)
        outcome.written.append(outputs[index])

    own = workers.share(range(len(files))) if workers else range(len(files))
    outcome.failures = _for_each(files, own, label, carry_on=input.is_dir())
    return outcome


def label_parts(
    task: PartSegmenter,
    input: Path,
    output: Path,
    *,
    category: Category,
    num_votes: int = 1,
    color_by_class: bool = False,
    output_format: str | None = None,
    workers: Workers | None = None,
    **reading: Any,
) -> Outcome:
    """Like `label_scenes`, for shapes of one `category`."""
    number, folder = task.categories.number(category), Folder.find(input, reading_options(task, reading))
    files, outcome = input_files(folder, input, output, needs_labels=False), Outcome()
    outputs = output_paths(folder, files.paths, input, output, output_format)

    def label(index: int) -> None:
        cloud = files[index]
        ids, probabilities = task.labeling(cloud, number, num_votes)
        clouds.write(outputs[index], cloud, ids, probabilities.max(axis=1), color_by_class)
        outcome.written.append(outputs[index])

    own = workers.share(range(len(files))) if workers else range(len(files))
    outcome.failures = _for_each(files, own, label, carry_on=input.is_dir())
    return outcome


def classify_shapes(task: ShapeClassifier, input: Path, output: Path, *, num_votes: int = 1, **reading: Any) -> Outcome:
    """Writes a CSV table with the file, class, class id and confidence of each shape."""
    if output.is_dir() or not output.suffix:
        output /= "classes.csv"
    if output.suffix.lower() != ".csv":
        raise ValueError(f"{output}: a classifier writes a table, so the name must end in .csv.")
    check_output(output, input)
    folder = Folder.find(input, reading_options(task, reading))
    files, rows = input_files(folder, input, output, needs_labels=False), [("file", "class", "class_id", "confidence")]
    if output.exists() and not output.read_bytes().startswith(b"file,class,"):
        raise ValueError(f"{output} exists and is no table of classes, so it is not overwritten.")

    def classify(index: int) -> None:
        shapes = clouds.read_all(files.paths[index], **files.options)
        for number, probabilities in enumerate(task.probabilities(shapes, num_votes)):
            best, name = probabilities.argmax(), folder.name(files.paths[index]) + f"[{number}]" * (len(shapes) > 1)
            answer = _as_text(task.classes.names[best]), str(task.classes.ids[best]), f"{probabilities[best]:.4f}"
            rows.append((_as_text(name), *answer))

    failures = _for_each(files, range(len(files)), classify, carry_on=input.is_dir())
    with clouds.atomic_path(output) as path, path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows(rows)
    return Outcome([output], failures)


def _merged(labeling: Labeling, label_map: Mapping[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Ids and confidence, once the probabilities of classes that map to one id are added up."""
    ids, groups = np.unique([label_map.get(id_, id_) for id_ in labeling.classes.ids], return_inverse=True)
    totals = labeling.probabilities @ np.eye(len(ids), dtype=np.float32)[groups]
    return np.where(labeling.indices < 0, labeling.classes.unlabeled_id, ids[totals.argmax(axis=1)]), totals.max(axis=1)


def _for_each(
    files: clouds.Files, indices: Sequence[int], work: Callable[[int], None], carry_on: bool
) -> dict[Path, str]:
    failures = {}
    for index in progress_bar(indices, "files", "file", disable=len(files) == 1):
        try:
            work(index)
        except (ValueError, OSError, MemoryError, tf.errors.OpError) as error:
            if not carry_on:
                raise
            path, message = files.paths[index], str(error) or type(error).__name__
            failures[path] = message if path.name in message else f"{path}: {message}"
    return failures


def _as_text(cell: str) -> str:
    """Keeps a spreadsheet from taking a name for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
