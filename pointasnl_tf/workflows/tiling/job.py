"""The work on one tile: reading, labelling and writing it. It is the same in this process and on a cluster."""

import dataclasses
import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from pointasnl_tf import clouds, tasks
from pointasnl_tf.clouds.atomic import remove_partial
from pointasnl_tf.clouds.companions import KITTI_SUFFIX, companion_paths
from pointasnl_tf.clouds.writing import staged_write
from pointasnl_tf.errors import InputError
from pointasnl_tf.internals import sublayers
from pointasnl_tf.workflows.reporting.raster import Raster
from pointasnl_tf.workflows.reporting.summary import Summary, summarize
from pointasnl_tf.workflows.tiling.margins import Margins
from pointasnl_tf.workflows.tiling.records import Content, Record, Records
from pointasnl_tf.workflows.tiling.tiles import Tile

Answers = tuple[np.ndarray, np.ndarray]  # Each point's class id, and the confidence in it.


class Work(NamedTuple):
    tile: Tile
    neighbors: Sequence[Tile]
    output: Path


class Loaded(NamedTuple):
    cloud: clouds.PointCloud
    context: list[clouds.PointCloud]
    content: Content | None


class Finished(NamedTuple):
    summary: Summary
    raster: Raster


class Failure(NamedTuple):
    cause: str

    def message(self, path: Path) -> str:
        return self.cause if path.name in self.cause else f"{path}: {self.cause}"


OnDone = Callable[[Work, Finished | Failure], None]


@dataclasses.dataclass(frozen=True)
class Options:
    """The settings that change an output."""

    reading: Mapping[str, Any]
    num_votes: int
    label_map: Mapping[int, int] | None
    keep_labels: Sequence[int]
    color_by_class: bool
    category: int | None


@dataclasses.dataclass(frozen=True)
class Job:
    """What all tiles share, but for the task.

    Attributes:
        version: A `fingerprint` of the task and the options.
        records: None where the output is a file that was named outright.
    """

    options: Options
    version: str
    margins: Margins
    records: Records | None

    def finished(self, work: Work) -> Summary | None:
        """The summary of an output that is complete and up to date."""
        return self.records.finished(work.tile.path, work.output, self._settings(work)) if self.records else None

    def remove_partial_files(self, works: Sequence[Work]) -> None:
        """Those that a kill left of these tiles. Another job may be writing others in the same folder."""
        outputs = [work.output for work in works]
        remove_partial([*outputs, *map(self.records.path, outputs)] if self.records else outputs)

    def run(self, task: Any, work: Work) -> Finished:
        loaded = self.read(task, work)
        return self.write(work, loaded, self.label(task, loaded))

    def read(self, task: Any, work: Work) -> Loaded:
        context = self.margins.context(task, work.tile, work.neighbors)
        content = Content.of(work.tile.path) if self.records and work.tile.path.is_file() else None
        return Loaded(clouds.read(work.tile.path, **self.options.reading), context, content)

    def label(self, task: Any, loaded: Loaded) -> Answers:
        options, cloud = self.options, loaded.cloud
        if options.category is not None:
            ids, probabilities = task.labeling(cloud, options.category, options.num_votes)
            return ids, probabilities.max(axis=1)
        kept = np.flatnonzero(np.isin(cloud.labels, list(options.keep_labels))) if options.keep_labels else None
        labeling = task.labeling(cloud, options.num_votes, loaded.context, probabilities=bool(options.label_map))
        if options.label_map:
            ids, confidence = _merged(labeling, options.label_map)
        else:
            largest = max(map(abs, [*task.classes.ids, task.classes.unlabeled_id, *options.keep_labels]))
            ids, confidence = labeling.ids_as(np.int32 if largest < 2**31 else np.int64), labeling.confidence
        if kept is not None:
            ids[kept], confidence[kept] = cloud.labels[kept], 0
        return ids, confidence

    def write(self, work: Work, loaded: Loaded, answers: Answers) -> Finished:
        finished = Finished(*summarize(loaded.cloud, *answers))
        color_by_class, durable = self.options.color_by_class, self.records is not None
        with staged_write(work.output, loaded.cloud, *answers, color_by_class, durable) as written:
            if self.records and loaded.content:
                replaced, output = (
                    self.records.replaceable_hash(work.output),
                    Content.of(written, is_to_be_renamed=True),
                )
                record = Record(self._settings(work), loaded.content, output, replaced, finished.summary)
                self.records.write(work.output, record, finished.raster)
        return finished

    def _settings(self, work: Work) -> str:
        parts = [self.version, *sorted(tile.glimpse for tile in work.neighbors)]
        label_suffix = self.options.reading.get("label_suffix")
        if label_suffix or work.tile.path.suffix.lower() == ".bin":  # Such labels are copied into the output.
            companions = companion_paths(work.tile.path, label_suffix or KITTI_SUFFIX)
            parts += [Content.of(path).hash for path in companions if path.is_file()]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def fingerprint(task: tasks.Task, options: Options) -> str:
    """A hash of all that decides the answers for a cloud."""
    settings = (type(task.network).__name__, task.own_config(), task.classes, task.provenance.unit, task.provenance.up)
    precisions = sorted({layer.compute_dtype for layer in sublayers(task, recursive=True)})
    digest = hashlib.sha256(repr((settings, precisions, options)).encode())
    for weights in task.network.get_weights():
        digest.update(np.ascontiguousarray(weights).data)
    return digest.hexdigest()


def attempt[T](function: Callable[..., T], *arguments: Any) -> T | Failure:
    """A bad file, a full disk or a lack of memory fails one tile, and the others go on."""
    try:
        return function(*arguments)
    except (InputError, OSError, MemoryError, tf.errors.OpError) as error:
        return Failure(str(error) or type(error).__name__)


def _merged(labeling: tasks.Labeling, label_map: Mapping[int, int]) -> Answers:
    """Once the probabilities of classes that map to one id are added up."""
    ids, groups = np.unique([label_map.get(id_, id_) for id_ in labeling.classes.ids], return_inverse=True)
    totals = labeling.probabilities @ np.eye(len(ids), dtype=np.float32)[groups]
    return np.where(labeling.indices < 0, labeling.ids, ids[totals.argmax(axis=1)]), totals.max(axis=1)
