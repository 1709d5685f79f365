"""Scoring a model on the user's labelled files."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.tasks.files.layout import Folder, reading_options
from pointasnl_tf.tasks.files.shape_plan import class_names
from pointasnl_tf.tasks.files.tiles import Tiles
from pointasnl_tf.tasks.scene_segmenter import SceneSegmenter
from pointasnl_tf.tasks.shape_classifier import ShapeClassifier
from pointasnl_tf.tasks.task import Task
from pointasnl_tf.training import Scores, Workers, confusion_matrix, progress_bar

logger = logging.getLogger(__name__)

# Is given each scene with its true and its predicted class ids.
Watcher = Callable[[clouds.PointCloud, np.ndarray, np.ndarray], None]


def score_files(
    task: Task,
    data: str | os.PathLike,
    *,
    split: str | None = None,
    num_votes: int = 1,
    label_map: Mapping[int, int] | None = None,
    ignore_labels: Collection[int] = (),
    context: bool = True,
    watcher: Watcher | None = None,
    workers: Workers | None = None,
    **reading: Any,
) -> Scores:
    """Labels the files below `data` as `predict_files` does, and scores the result.

    Args:
        split: "train", "validation", "test" or "all". By default the subfolders called test if there are any, or all.
        label_map: {an id in the files: the model's id for it}.
        ignore_labels: Ids that are not scored. Nor are those that the model does not know.
        workers: To share the files among the processes of a distributed run.
        reading: For `clouds.read`. By default the files are read as the training files were.
    """
    folder = Folder.find(data, reading_options(task, reading))
    files = _of_split(folder, split, task.provenance.settings.get("validation_files", ()))
    own = workers.share(range(len(files))) if workers else range(len(files))
    if isinstance(task, ShapeClassifier):
        scores = task.score(_Shapes(task, folder, files.select(own)), num_votes)
    elif isinstance(task, SceneSegmenter):
        tiles, confusion = Tiles(task, files, context), np.zeros((len(task.classes),) * 2, np.int64)
        unscored: Counter[int] = Counter()
        for index in progress_bar(own, "scoring", "file", disable=len(files) == 1):
            cloud = files[index]
            ids = _mapped(cloud.labels, dict(label_map or {}) | dict.fromkeys(ignore_labels, task.classes.unlabeled_id))
            truth, labeling = task.classes.indices(ids), tiles.labeling(index, cloud, num_votes)
            confusion += confusion_matrix(truth, labeling.indices[: len(cloud)], len(task.classes))
            unscored.update(dict(zip(*np.unique(cloud.labels[truth < 0], return_counts=True), strict=True)))
            if watcher:
                watcher(cloud, task.classes.ids_at(truth), labeling.ids[: len(cloud)])
        if unscored:
            listed = ", ".join(map(str, sorted(unscored)[:30]))
            logger.warning("Not scored: %s points with the ids %s.", f"{unscored.total():,}", listed)
        scores = Scores(confusion, task.classes.names)
    else:
        raise ValueError(f"A {type(task).__name__} cannot be scored on a folder of files.")
    scores = workers.pool(scores) if workers else scores
    if not scores.support.any():
        known = ", ".join(map(str, task.classes.ids))
        raise ValueError(f"{data}: no point has one of the model's class ids, {known}. --label_map translates ids.")
    return scores


class _Shapes(Sequence):
    """(shape, class id) pairs that are read when asked for."""

    def __init__(self, task: ShapeClassifier, folder: Folder, files: clouds.Files) -> None:
        id_of, names = dict(zip(task.classes.names, task.classes.ids, strict=True)), class_names(folder, files)
        if unknown := sorted(set(names) - id_of.keys()):
            raise ValueError(f"{folder.root}: the model has no class {unknown[0]!r}, only {', '.join(id_of)}.")
        self.files, self.ids = files, [id_of[name] for name in names]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: Any) -> Any:
        return self.files[index], self.ids[index]


def _of_split(folder: Folder, split: str | None, held_out: Collection[str]) -> clouds.Files:
    held_out = set(held_out)
    splits = ["validation" if folder.name(path) in held_out else folder.split_of(path) for path in folder.files.paths]
    if split is None and "validation" in splits and "train" in splits and "test" not in splits:
        logger.warning("These seem to include the training files. --split validation scores only those held out.")
    split = split or ("test" if "test" in splits else "all")
    files = folder.files.select(index for index, each in enumerate(splits) if split in (each, "all"))
    if not files:
        raise ValueError(f"{folder.root} has no split {split!r}; it has: {', '.join(sorted({*splits, 'all'}))}.")
    return files


def _mapped(ids: np.ndarray, label_map: Mapping[int, int]) -> np.ndarray:
    mapped = ids.copy()
    for old, new in label_map.items():
        mapped[ids == old] = new
    return mapped
