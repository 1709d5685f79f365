"""The user's own labelled files, as examples to score."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pointasnl_tf import clouds, training
from pointasnl_tf.errors import InputError
from pointasnl_tf.training.checksums import positions_checksum
from pointasnl_tf.workflows.config import EvaluationConfig
from pointasnl_tf.workflows.folder_layout import Folder, each_usable, reading_options
from pointasnl_tf.workflows.sources import ScoringData, kind_of
from pointasnl_tf.workflows.tiles import Tiles

logger = logging.getLogger(__name__)

_MAX_LISTED_IDS = 30


def own_scoring_data(config: EvaluationConfig, task: Any, workers: training.Workers) -> ScoringData:
    folder = Folder.find(config.data, reading_options(config, task))
    files = _of_split(folder, config.split, task.provenance.validation_files)
    reader = _Reader(config, task, folder, workers.share(files))
    data = ScoringData(reader, {"data": str(config.data)}, lambda: len(reader.seen))
    if kind_of(task) == "scenes":
        data.examples, data.context = reader.scenes(), Tiles(task, files, config.context).context
    return data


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
            for id_, count, index in zip(ids.tolist(), np.bincount(rows), indices, strict=True):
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
