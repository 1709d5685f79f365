"""The user's own labelled files, as examples to score."""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pointasnl_tf import clouds, tasks, training
from pointasnl_tf.errors import InputError
from pointasnl_tf.training.checksums import positions_checksum
from pointasnl_tf.workflows.config import EvaluationConfig
from pointasnl_tf.workflows.folder_layout import Folder, each_usable, reading_options
from pointasnl_tf.workflows.reporting.summary import summarize
from pointasnl_tf.workflows.sources import ScoringData, kind_of
from pointasnl_tf.workflows.tiling.local import Local
from pointasnl_tf.workflows.tiling.margins import Margins, MarginUse
from pointasnl_tf.workflows.tiling.survey import Survey
from pointasnl_tf.workflows.tiling.tiles import Tile

logger = logging.getLogger(__name__)

_MAX_LISTED_IDS = 30


def own_scoring_data(config: EvaluationConfig, task: Any, workers: training.Workers, is_reported: bool) -> ScoringData:
    folder = Folder.find(config.data, reading_options(config, task))
    files = _of_split(folder, config.split, task.provenance.validation_files)
    reader = _Reader(config, task, folder, workers.share(files))
    data = ScoringData(reader, {"data": str(config.data)}, lambda: len(reader.seen))
    if kind_of(task) == "scenes":
        scoring = _TileScoring(task, Survey(task, folder, files, Local(), config.context, is_reported), files)
        data.examples, data.context = reader.scenes(), scoring.context
        if is_reported:
            data.survey, data.watchers = scoring.survey, [scoring.watch]
    return data


class _TileScoring:
    """Gives each file the context that it has in prediction, and its own scores and maps."""

    def __init__(self, task: Any, survey: Survey, files: clouds.Files) -> None:
        self.task, self.survey, self.use = task, survey, MarginUse(survey.neighbors)
        self.tiles: dict[Path | None, Tile] = {tile.path: tile for tile in survey.neighbors}
        self._scratch = tempfile.TemporaryDirectory()  # It goes with this object.
        self.margins = Margins(Path(self._scratch.name), files.options)

    def context(self, cloud: clouds.PointCloud) -> list[clouds.PointCloud]:
        tile = self.tiles[cloud.path]
        context = self.margins.context(self.task, tile, self.survey.neighbors[tile])
        self.margins.remove(self.use.finish(tile))
        return context

    def watch(self, cloud: clouds.PointCloud, labeling: tasks.Labeling) -> None:
        summary, raster = summarize(cloud, labeling.ids, labeling.confidence, labeling.errors(cloud.labels))
        scores = labeling.scores(cloud.labels)
        if scores.support.any():
            rows = zip(scores.class_names, scores.iou.tolist(), scores.support, strict=True)
            summary.scores.update(scores.summary() | {f"iou of {name}": iou for name, iou, count in rows if count})
        self.survey.add(self.tiles[cloud.path], summary, raster)


class _Reader(Sequence):
    """Reads examples when they are asked for, and notes those that the task has learned from."""

    def __init__(self, config: EvaluationConfig, task: Any, folder: Folder, files: Any) -> None:
        self.config, self.task, self.files = config, task, files
        self.seen: set[str] = set()
        self.training_checksums = set(task.provenance.seen)
        if kind_of(task) == "shapes":
            ids, names = dict(zip(task.classes.names, task.classes.ids, strict=True)), folder.classes_of(files)
            if unknown := sorted(set(names) - ids.keys()):
                raise InputError(f"{folder.root}: the model has no class {unknown[0]!r}, only {', '.join(ids)}.")
            self.answers = [ids[name] for name in names]
        elif kind_of(task) == "parts":
            if config.category is None:
                raise InputError(f"`category` is required. There are: {', '.join(task.categories.names)}.")
            self.answers = [config.category] * len(files)

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: Any) -> tuple[clouds.PointCloud, Any]:
        """A shape with its class id or its category."""
        return self._noted(self.files[index]), self.answers[index]

    def scenes(self) -> Iterator[clouds.PointCloud]:
        """Each with the model's ids as its labels. Those without points or labels are left out."""
        classes, unscored = self.task.classes, Counter[int]()
        changes = dict(self.config.label_map or {}) | dict.fromkeys(
            self.config.ignore_labels or (), classes.unlabeled_id
        )
        for cloud, labels in each_usable(self.files, lambda cloud: (self._noted(cloud), self._labels(cloud))):
            ids, rows = np.unique(labels, return_inverse=True)
            mapped = np.array([changes.get(id_, id_) for id_ in ids.tolist()])
            indices = classes.indices(mapped, with_sets=True)
            for id_, count, index in zip(ids.tolist(), np.bincount(rows).tolist(), indices, strict=True):
                unscored[id_] += count if index < 0 else 0
            # An ignored id stays, so that a noise class is as hidden from the network as it is in prediction.
            is_noise = (mapped == classes.unlabeled_id) & (classes.indices(ids, with_sets=True) < 0)
            yield cloud.with_fields(**{str(cloud.label_field): np.where(is_noise, ids, mapped)[rows]})
        if unscored := +unscored:
            listed = ", ".join(map(str, sorted(unscored)[:_MAX_LISTED_IDS]))
            logger.warning("Not scored: %s points with the ids %s.", f"{unscored.total():,}", listed)

    def _labels(self, cloud: clouds.PointCloud) -> np.ndarray:
        if self.config.label_field is None:
            if (trained_on := self.task.provenance.found_label_field) and trained_on in cloud:
                cloud.label_field = trained_on
            cloud.refuse_predicted_labels()
        return cloud.labels

    def _noted(self, cloud: clouds.PointCloud) -> clouds.PointCloud:
        if positions_checksum(cloud) in self.training_checksums:
            self.seen.add(cloud.name)
        return cloud


def _of_split(folder: Folder, split: str | None, held_out: Sequence[str]) -> clouds.Files:
    held = set(folder.named(held_out).paths)
    splits = ["validation" if path in held else folder.split_of(path) for path in folder.files.paths]
    split = split or ("test" if "test" in splits else "all")
    files = folder.files.select(index for index, each in enumerate(splits) if split in (each, "all"))
    if not files:
        raise InputError(f"{folder.root} has no split {split!r}; it has: {', '.join(sorted({*splits, 'all'}))}.")
    return files
