"""Labelling one split of a scene benchmark, and writing its scores, picture and submission."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from pointasnl_tf import tasks, training
from pointasnl_tf.tasks.scene_report import voxel_confusion, write_comparison
from pointasnl_tf.tasks.scene_segmenter import context_rows


def evaluate_scenes(
    task: tasks.SceneSegmenter,
    source: Any,
    split: str,
    workers: training.Workers,
    dump_dir: str | os.PathLike,
    num_votes: int = 1,
    voxel_size: float | None = None,
) -> training.Scores:
    """Scores a split of a `data_prep.SceneBuilder`. Each worker labels its share, and the chief reports."""
    data, folder, count = source.load(split), Path(dump_dir), len(task.classes)
    seen = set(task.provenance.settings.get("seen", ())) & set(data.names)
    if seen and workers.is_chief:
        print(f"The model was trained or chosen on {len(seen)} of these {len(data)} scenes, which flatters its scores.")
    by_point, by_voxel = np.zeros((2, count, count), np.int64)
    share = training.progress_bar(workers.share(data), "labelling", "scene")
    for name, cloud in zip(workers.share(data.names), share, strict=True):
        answers = task.labeling(cloud, num_votes)
        source.write_submission(folder / "submission", name, answers.ids[~context_rows(cloud)])
        if name == data.names[0]:
            write_comparison(folder / "scene.png", cloud, answers.ids, task.classes)
        if cloud.label_field:
            truth = task.classes.indices(cloud.labels)
            by_point += training.confusion_matrix(truth, answers.indices, count)
            if voxel_size is not None:
                by_voxel += voxel_confusion(cloud.xyz, truth, answers.indices, voxel_size, count)
    scores, voxels = (workers.pool(training.Scores(matrix, task.classes.names)) for matrix in (by_point, by_voxel))
    if not workers.is_chief:
        return scores
    if scores.confusion.any():
        extra = {"official_mean_iou": source.official_mean_iou(scores)}
        extra |= {} if voxel_size is None else {f"voxel_{name}": value for name, value in voxels.summary().items()}
        run = {"data_set": source.name, "split": split, "scenes": len(data), "seen_scenes": len(seen)}
        training.write_report(scores, folder, **run, num_votes=num_votes, **extra)
        print(scores, ", ".join(f"{name} {value:.2%}" for name, value in extra.items()), sep="\n")
    else:
        print("These scenes have no labels, so there are no scores.")
    print(f"Wrote the results to {folder}")
    return scores
