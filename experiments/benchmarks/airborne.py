"""The tables of the airborne model's card, from a folder of classified surveys that it was not trained on.

    python -m pointasnl_tf.experiments.benchmarks.airborne sites SURVEYS [MODEL]
    python -m pointasnl_tf.experiments.benchmarks.airborne changes SURVEYS [MODEL]
    taskset -c 0 python -m pointasnl_tf.experiments.benchmarks.airborne patches SURVEYS [MODEL]

`sites` scores each survey, `changes` makes each look like another, and `patches` adapts the model to 4% of each.
"""

import logging
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import pointasnl_tf as pa
from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.errors import InputError
from pointasnl_tf.experiments.benchmarks.other_surveys import CHANGES
from pointasnl_tf.workflows.airborne import CLASSES

SCORED = {"Ground": 2, "Vegetation": 5, "Building": 6}
_SETS = {30: (1, 5), 31: (1, 5, 6)}
_TRUTH = pa.tasks.ClassTable(CLASSES.names[:4], CLASSES.ids[:4], CLASSES.aliases, 0, _SETS.items())
_MIN_POINTS = 1000  # Of a class, for a site to have its score.
_GRID_SIDE, _NUM_PATCHES, _MINUTES = 15, 9, 2.0


def iou(cloud: PointCloud, predicted: np.ndarray) -> np.ndarray:
    """Of each `SCORED` class in percent, or NaN. A point counts where its label says if it is of that class."""
    truth = _TRUTH.indices(cloud.labels, with_sets=True)
    allowed = np.vstack([np.eye(len(_TRUTH), dtype=bool), _TRUTH.allowed])
    predicted = np.where(np.isin(predicted, (3, 4)), 5, predicted)
    scores = []
    for id_ in SCORED.values():
        index = _TRUTH.ids.index(id_)
        is_actual, is_found = truth == index, (predicted == id_) & (truth >= 0)
        either = np.count_nonzero(is_actual | (is_found & ~allowed[truth, index]))
        scores.append(100 * (is_actual & is_found).sum() / either if is_actual.sum() > _MIN_POINTS else np.nan)
    return np.array(scores)


def sites(task: Any, surveys: Sequence[PointCloud]) -> None:
    _print_header("Site", *SCORED, "Accuracy", "Confidence")
    rows = []
    for cloud in surveys:
        labeling, truth = task.labeling(cloud), _TRUTH.indices(cloud.labels, with_sets=True)
        is_right = _TRUTH.indices(labeling.ids) == truth
        for id_, members in _SETS.items():
            is_right |= (cloud.labels == id_) & np.isin(labeling.ids, members)
        means = [100 * values[truth >= 0].mean() for values in (is_right, labeling.confidence)]
        rows.append([*iou(cloud, labeling.ids), *means])
        _print_row(Path(cloud.name).stem, rows[-1])
    _print_row("Mean", np.nanmean(rows, axis=0))


def changes(task: Any, surveys: Sequence[PointCloud]) -> None:
    _print_header("Loss of mean IoU", *(Path(cloud.name).stem for cloud in surveys), "Mean")
    surveys = [cloud.in_meters() for cloud in surveys]
    unchanged = [_mean_iou(task, cloud) for cloud in surveys]
    for name, change in CHANGES.items():
        if not name.startswith(("As it is", "Intensity")):  # The model takes no intensity.
            losses = np.subtract(unchanged, [_mean_iou(task, change(cloud)) for cloud in surveys])
            _print_row(
                name, [*losses, np.nan if np.isnan(losses).all() else float(np.nanmean(losses))], missing="refused"
            )


def patches(task: Any, surveys: Sequence[PointCloud]) -> None:
    _print_header("Mean IoU of the rest", "Ready-made", "Adapted", "From scratch")
    for cloud in surveys:
        scores = [_mean_iou(task, _rest(cloud)), after_patches(cloud, task), after_patches(cloud, None)]
        _print_row(Path(cloud.name).stem, scores, digits=2)


def after_patches(cloud: PointCloud, pretrained: Any) -> float:
    """The mean IoU of the rest of a survey, after training on its patches."""
    labels = np.where(patch_rows(cloud) & (_TRUTH.indices(cloud.labels, with_sets=True) >= 0), cloud.labels, 0)
    sets = None if pretrained else {id_: members for id_, members in _SETS.items() if id_ in labels}
    with tempfile.TemporaryDirectory() as folder:
        pa.clouds.write(path := Path(folder, "patches.las"), cloud.with_fields(classification=labels.astype(np.uint8)))
        plan = pa.tasks.plan_training(path, pretrained=pretrained, label_sets=sets)
        return _mean_iou(plan.run(Path(folder, "run"), max_minutes=_MINUTES), _rest(cloud))


def _rest(cloud: PointCloud) -> PointCloud:
    return cloud.with_fields(classification=np.where(patch_rows(cloud), 0, cloud.labels))


def patch_rows(cloud: PointCloud, seed: int = 0) -> np.ndarray:
    """A mask of a few random squares, which cover 4% of the cloud's bounds."""
    flat = cloud.xyz[:, :2] - cloud.xyz[:, :2].min(axis=0)
    squares = (flat / flat.max(axis=0) * _GRID_SIDE).astype(int).clip(0, _GRID_SIDE - 1) @ (_GRID_SIDE, 1)
    return np.isin(squares, np.random.default_rng(seed).choice(np.unique(squares), _NUM_PATCHES, replace=False))


def _mean_iou(task: Any, cloud: PointCloud) -> float:
    """NaN if the cloud is refused."""
    try:
        return float(np.nanmean(iou(cloud, task.label(cloud))))
    except InputError:
        return np.nan


def _print_header(*titles: str) -> None:
    print(f"| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")


def _print_row(title: str, values: Iterable[float], missing: str = "", digits: int = 1) -> None:
    cells = (missing if np.isnan(value) else f"{value:.{digits}f}" for value in values)
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main(arguments: Sequence[str]) -> None:
    tables = {table.__name__: table for table in (sites, changes, patches)}
    if len(arguments) not in (2, 3) or arguments[0] not in tables:
        raise SystemExit(__doc__)
    logging.getLogger("pointasnl_tf").setLevel("ERROR")
    task = pa.tasks.load(arguments[2]) if arguments[2:] else pa.tasks.from_pretrained("airborne")
    tables[arguments[0]](task, list(pa.clouds.Files.find(arguments[1])))


if __name__ == "__main__":
    main(sys.argv[1:])
