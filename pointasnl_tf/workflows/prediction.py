"""Labelled files from unlabelled ones."""

import contextlib
import dataclasses
import logging
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from pointasnl_tf import clouds, tasks, training
from pointasnl_tf.clouds.writing import check_output
from pointasnl_tf.errors import InputError
from pointasnl_tf.workflows.config import PredictionConfig
from pointasnl_tf.workflows.devices import choose_strategy, with_precision
from pointasnl_tf.workflows.folder_layout import reading_options
from pointasnl_tf.workflows.reporting.tables import write_table
from pointasnl_tf.workflows.saved_models import load_task
from pointasnl_tf.workflows.sources import kind_of
from pointasnl_tf.workflows.tiling.inputs import Inputs
from pointasnl_tf.workflows.tiling.job import Failure, Finished, Job, Options, Work, attempt, fingerprint
from pointasnl_tf.workflows.tiling.local import Local
from pointasnl_tf.workflows.tiling.margins import Margins, MarginUse
from pointasnl_tf.workflows.tiling.outputs import is_folder, output_paths
from pointasnl_tf.workflows.tiling.records import HIDDEN_FOLDER, Records
from pointasnl_tf.workflows.tiling.survey import Survey

logger = logging.getLogger(__name__)


@dataclasses.dataclass
class Outcome:
    """What became of each input of `predict` or `predict_files`.

    Attributes:
        written: The outputs that are complete.
        failures: {input: why it has no output}.
        skipped: Those of `written` that an earlier call wrote.
    """

    written: list[Path] = dataclasses.field(default_factory=list)
    failures: dict[Path, str] = dataclasses.field(default_factory=dict)
    skipped: list[Path] = dataclasses.field(default_factory=list)


def predict(config: PredictionConfig) -> Outcome:
    """Labels `config.input` with the model at `config.model_path`, and reports on it.

    Args:
        config: The model, the inputs and the output.
    """
    workers = training.Workers(choose_strategy(config))
    outcome = _predict(config, load_task(config), workers)
    count = len(outcome.written) - len(outcome.skipped)
    is_one = count == len(outcome.written) == 1
    logger.info("Wrote %s", outcome.written[0] if is_one else f"{count:,} files to {config.output}")
    if outcome.failures:
        logger.error("%s", "\n  ".join([f"Failed ({len(outcome.failures):,}):", *outcome.failures.values()]))
    return outcome


def predict_files(
    task: tasks.Task, input: str | os.PathLike | Sequence[str | os.PathLike], output: str | os.PathLike, **settings: Any
) -> Outcome:
    """Writes each cloud again, with a prediction and its confidence for every point. A classifier writes a CSV table.

    Args:
        task: The model.
        input: A file, a folder, a pattern or a list. A lone file raises its error, and others are in the outcome.
        output: A file for a file, or a folder, in which the files keep their names and subfolders. Those that are
            there already from the same input, model and settings are skipped.
        **settings: Those of `PredictionConfig`. `scheduler` may be a Dask client.

    Example:
        ```python
        outcome = pa.workflows.predict_files(pa.tasks.from_pretrained("airborne"), "tiles", "labelled")
        print(outcome.written, outcome.failures)
        ```
    """
    config = PredictionConfig.load(input=input, output=output, **settings)
    return _predict(config, task, training.Workers(tf.distribute.get_strategy()))


def _predict(config: PredictionConfig, task: Any, workers: training.Workers) -> Outcome:
    kind, task = kind_of(task), with_precision(task, config)
    config.refuse_unused({"own", kind})
    if config.scheduler is not None and workers.count > 1:
        raise InputError("`scheduler` and TF_CONFIG both name a cluster. Use one of them.")
    if kind == "parts" and config.category is None:
        raise InputError(f"`category` is required. There are: {', '.join(task.categories.names)}.")
    if config.scheduler is not None:  # Its workers start in other folders.
        config = config.changed(output=Path(config.output).absolute())
    inputs, output = Inputs.find(config.input, reading_options(config, task)), Path(config.output)
    inputs = inputs if config.scheduler is None else inputs.absolute()
    if kind == "shapes":  # There is one table to write.
        return _classify(config, task, inputs, output) if workers.is_chief else Outcome()
    files = inputs.without_outputs(output, needs_labels=bool(config.keep_labels))
    outputs = output_paths(inputs, files, output, config.output_format)
    job = _job(config, task, files, Records(output) if is_folder(inputs, output) else None)
    with _runner(config.scheduler) as runner:
        survey = Survey(task, inputs.folder, files, runner, config.context, is_mapped=bool(config.dump_dir))
        works = [Work(*pair, outputs[pair[0].path]) for pair in workers.share(list(survey.neighbors.items()))]
        outcome = _label(job, task, works, runner, survey, raises=inputs.is_one)
    if survey.report.summaries:
        logger.info("\n%s\n", survey.report.shares())
        logger.info("The lowest confidence:\n%s\n", survey.report.worst())
    if config.dump_dir:
        logger.info("Wrote a table of the tiles and their maps to %s", survey.write(Path(config.dump_dir), workers))
    return outcome


def _job(config: PredictionConfig, task: Any, files: clouds.Files, records: Records | None) -> Job:
    category = None if config.category is None else task.categories.number(config.category)
    label_map = dict(sorted(config.label_map.items())) if config.label_map else None
    keep_labels = sorted(config.keep_labels)
    options = Options(files.options, config.num_votes, label_map, keep_labels, config.color_by_class, category)
    version = fingerprint(task, options)
    margins = Margins(Path(config.output) / HIDDEN_FOLDER / "margins", files.options, version)
    return Job(options, version, margins, records)


def _runner(scheduler: Any) -> contextlib.AbstractContextManager:
    if scheduler is None:
        return contextlib.nullcontext(Local())
    from pointasnl_tf.workflows.tiling.cluster import connected  # Dask is optional.

    return connected(scheduler)


def _label(job: Job, task: Any, works: list[Work], runner: Any, survey: Survey, raises: bool) -> Outcome:
    """Labels the tiles that are not done yet. With `raises`, a failure ends the job."""
    outcome, waiting = Outcome(), []
    for work, summary in zip(works, runner.map(job.finished, works, "checking outputs"), strict=True):
        if summary and job.records:
            outcome.skipped.append(work.output)
            survey.add(work.tile, summary, job.records.raster(work.output) if survey.is_mapped else None)
        else:
            waiting.append(work)
    outcome.written += outcome.skipped
    if outcome.skipped:
        logger.info("%s of %s files are done already.", f"{len(outcome.skipped):,}", f"{len(works):,}")
    use = MarginUse({work.tile: work.neighbors for work in waiting})

    def on_done(work: Work, result: Finished | Failure) -> None:
        job.margins.remove(use.finish(work.tile))
        count = f"[{len(outcome.written) + len(outcome.failures) + 1:,}/{len(works):,}]"
        if isinstance(result, Failure):
            outcome.failures[work.tile.path] = survey.fail(work.tile, result.message(work.tile.path))
            logger.info("%s Failed: %s", count, outcome.failures[work.tile.path])
            return
        outcome.written.append(work.output)
        survey.add(work.tile, *result)
        points, confidence = f"{result.summary.num_points:,}", f"{result.summary.confidence:.1%}"
        logger.info("%s %s: %s points, confidence %s", count, work.output, points, confidence)

    job.remove_partial_files(works)
    if raises and isinstance(runner, Local):
        for work in waiting:
            on_done(work, job.run(task, work))
    else:
        runner.label(job, task, waiting, on_done)
    job.remove_partial_files(works)  # Of workers that were lost.
    shutil.rmtree(job.margins.folder, ignore_errors=True)
    return Outcome(sorted(outcome.written), dict(sorted(outcome.failures.items())), sorted(outcome.skipped))


def _classify(config: PredictionConfig, task: tasks.ShapeClassifier, inputs: Inputs, output: Path) -> Outcome:
    """Writes a CSV table with the file, class, class id and confidence of each shape."""
    if output.is_dir() or not output.suffix:
        output /= "classes.csv"
    if output.suffix.lower() != ".csv":
        raise InputError(f"{output}: a classifier writes a table, so the name must end in .csv.")
    check_output(output, inputs.folder.files.paths[0])
    files = inputs.without_outputs(output, needs_labels=False)
    if output.resolve().exists() and not output.resolve().read_bytes().startswith(b"file,class,class_id,confidence"):
        raise InputError(f"{output} exists and is no table of classes, so it is not overwritten.")
    rows: list[tuple] = [("file", "class", "class_id", "confidence")]

    def classify(path: Path) -> None:
        shapes = clouds.read_all(path, **files.options)
        for number, probabilities in enumerate(task.probabilities(shapes, config.num_votes)):
            best, name = probabilities.argmax(), inputs.folder.name(path) + (f"[{number}]" if len(shapes) > 1 else "")
            rows.append((name, task.classes.names[best], task.classes.ids[best], f"{probabilities[best]:.4f}"))

    failures = {}
    for path in training.progress_bar(files.paths, "files", "file", disable=inputs.is_one):
        if inputs.is_one:
            classify(path)
        elif failure := attempt(classify, path):
            failures[path] = failure.message(path)
    write_table(output, rows)
    return Outcome([output], failures)
