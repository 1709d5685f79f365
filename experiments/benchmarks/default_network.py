"""The default network for scenes beside the compact segmenter on crops: labelling, a stock export, and training.

Both get the same cells, features and classes, as `from_clouds` works them out. Name some of `label`, `export` and
`train` to run only those.
"""

import dataclasses
import logging
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

import pointasnl_tf as pa
from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.experiments.benchmarks import inputs
from pointasnl_tf.experiments.benchmarks.serving import export_client
from pointasnl_tf.experiments.benchmarks.stopwatch import median_seconds
from pointasnl_tf.tasks import SceneSegmenter

_COPIES = 3  # Along each side of a large scene.
_AIRBORNE_POINTS = 60_000, 540_000
_STEPS = 10


def main(jobs: Sequence[str] = ()) -> None:
    logging.getLogger("pointasnl_tf").setLevel(logging.ERROR)
    print("| Job | Scene | Points | Compact, ms | Default, ms | Ratio |\n|---|---|--:|--:|--:|--:|")
    for name, small, large in _scenes():
        tasks = _tasks(small)
        for job in jobs or ("label", "export", "train"):
            with tempfile.TemporaryDirectory() as folder:
                works = [_prepared(job, task, small, Path(folder)) for task in tasks]
                for cloud in (small,) if job == "train" else (small, large):
                    compact, default = (1000 * median_seconds(partial(work, cloud), 1.5, at_least=1) for work in works)
                    size = f"{_STEPS} steps" if job == "train" else f"{len(cloud):,}"
                    print(f"| {job} | {name} | {size} | {compact:,.0f} | {default:,.0f} | {compact / default:.1f} |")
                    sys.stdout.flush()


def _tasks(cloud: PointCloud) -> list[SceneSegmenter]:
    default = SceneSegmenter.from_clouds([cloud])
    encoding = dataclasses.replace(default.encoding, terrain=False, local_heights=True)
    network = pa.models.CompactPointASNLSegmenter(len(default.classes), encoding.channels)
    return [pa.tasks.with_settings(default, network, encoding=dataclasses.asdict(encoding)), default]


def _prepared(job: str, task: SceneSegmenter, cloud: PointCloud, folder: Path) -> Callable[[PointCloud], object]:
    if job == "label":
        return task.label
    if job == "export":
        return export_client(task.export(folder), task.features)
    task.compile()
    task.make_train_function()
    batches = iter(task.dataset([cloud], training=True))
    return lambda _: [task.train_function(batches) for _ in range(_STEPS)]


def _scenes() -> Iterator[tuple[str, PointCloud, PointCloud]]:
    for scan, name in inputs.labeled_scans():
        yield name, scan, _repeated(scan)
    for survey, name in inputs.labeled_surveys():
        order = np.argsort(np.abs(survey.xyz - np.median(survey.xyz, axis=0))[:, :2].max(axis=1))
        small, large = (survey.select(np.sort(order[:count])) for count in _AIRBORNE_POINTS)
        yield name, small, large if len(large) == _AIRBORNE_POINTS[1] else _repeated(small)


def _repeated(cloud: PointCloud) -> PointCloud:
    steps = np.array([(x, y, 0) for x in range(_COPIES) for y in range(_COPIES)]) * np.ptp(cloud.xyz, axis=0)
    copies = cloud.select(np.tile(np.arange(len(cloud)), len(steps)))
    copies.xyz += np.repeat(steps, len(cloud), axis=0)
    return copies


if __name__ == "__main__":
    main(sys.argv[1:])
