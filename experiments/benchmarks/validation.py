"""The validation suite that the defaults for scenes are chosen on: held-out folds of each set's training data.

    python -m pointasnl_tf.experiments.benchmarks.validation lidar_hd s3dis max_minutes=2 learning_rate=0.01

Name some of the sets to run only those. Each `name=value` is a setting of `plan_training`. Every fold is trained with
two seeds, and its last epoch is scored. The scenes that docs/results.md scores are never read.
"""

import ast
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import pointasnl_tf as pa
from pointasnl_tf.experiments.benchmarks.inputs import real_data

SEEDS = (0, 1)
# The parts of names that each fold holds out.
FOLDS = {
    "lidar_hd": (["77060_627760"], ["77050_627760"]),
    "s3dis": (
        ["office_11", "office_17", "office_23", "office_31"],
        ["office_13", "office_19", "office_26", "office_35"],
    ),
    "semantic_kitti": (["00/*", "05/*"], ["02/*", "07/*"]),
    "scannet": (["scene0002", "scene0004"], ["scene0001", "scene0003"]),
}
_SCORED_FILES = ("77055_627760", "scene0006", "scene0007", "scene0008")
_SCANNET_CLASSES = (*range(1, 13), 14, 16, 24, 28, 33, 34, 36, 39)
_OWN_FILES: dict[str, tuple[str, dict[str, Any]]] = {
    "lidar_hd": ("lidar_hd", {"ignore_labels": [64]}),
    "scannet": (
        "scannet_50k",
        {"label_suffix": "_sem_label.npy", "ignore_labels": sorted({*range(41)} - {*_SCANNET_CLASSES})},
    ),
}
_PRESETS: dict[str, dict[str, Any]] = {"s3dis": {"test_scenes": ["office_[1-4]"]}, "semantic_kitti": {}}


def main(arguments: Sequence[str]) -> None:
    pairs = (argument.split("=") for argument in arguments if "=" in argument)
    settings = {"max_minutes": 2} | {name: ast.literal_eval(value) for name, value in pairs}
    print("| Data | mIoU of each fold and seed | Mean |\n|---|---|--:|")
    for name in [argument for argument in arguments if "=" not in argument] or FOLDS:
        scores = [100 * task.score(held).mean_iou for task, held in runs(name, **settings)]
        print(f"| {name} | {', '.join(f'{score:.1f}' for score in scores)} | {np.mean(scores):.1f} |", flush=True)


def runs(name: str, **settings: Any) -> Iterator[tuple[Any, Sequence]]:
    for held_out in FOLDS[name]:
        for seed in SEEDS:
            yield train_fold(name, held_out, seed=seed, **settings)


def train_fold(name: str, held_out: Sequence[str], **settings: Any) -> tuple[Any, Sequence]:
    """A trained task, and the clouds that it has not seen."""
    with tempfile.TemporaryDirectory() as scratch:
        data = _data(name, held_out, Path(scratch))
        plan = pa.workflows.plan_training(**data, **settings, validate_every=10**6)
        held = list(plan.validation or ())
        return plan.run(Path(scratch, "run")), held


def _data(name: str, held_out: Sequence[str], scratch: Path) -> dict[str, Any]:
    if name in _PRESETS:
        return {"data": real_data(name), "preset": f"quick_{name}", "val_scenes": held_out} | _PRESETS[name]
    folder, settings = _OWN_FILES[name]
    for path in real_data(folder).iterdir():
        if not any(part in path.name for part in _SCORED_FILES):
            split = scratch / ("held" if any(part in path.name for part in held_out) else "shown")
            split.mkdir(exist_ok=True)
            (split / path.name).symlink_to(path.resolve())
    return {"data": scratch / "shown", "val_data": scratch / "held"} | settings


if __name__ == "__main__":
    main(sys.argv[1:])
