"""Runs S3DIS's 6-fold protocol: trains without each area in turn, and pools the scores on them.

It takes train's flags. Each fold gets a folder in --log_dir, and the same command carries on after a stop.

Example:
  pointasnl six_fold --preset s3dis --data Stanford3dDataset_v1.2_Aligned_Version --log_dir run
"""

from pathlib import Path

import numpy as np

from pointasnl_tf import tasks, training
from pointasnl_tf.experiments import common
from pointasnl_tf.experiments.commands import train
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.experiments.kinds import scenes
from pointasnl_tf.experiments.scene_evaluation import evaluate_scenes


def define(flags: Flags) -> None:
    flags.command = "train"
    train.define(flags)
    flags.define(int, "num_votes", 1, "Passes whose answers are pooled when a fold is scored.", minimum=1)


def run(flags: Flags) -> None:
    if flags.dataset != "s3dis" or flags.typed & {"test_area", "test_scenes"}:
        raise ValueError("The folds are the areas of S3DIS: use --preset s3dis, and no --test_area or --test_scenes.")
    areas = [int(area.removeprefix("Area_")) for area in scenes.builder(flags, "s3dis").sources]
    if len(areas) < 2:
        raise ValueError(f"{flags.data} holds only Area_{areas[0]}, which leaves nothing to train on.")
    workers = training.Workers(common.strategy(flags))
    folds: dict[int, training.Scores] = {}
    for area in areas:
        folder = Path(flags.log_dir, f"area_{area}")
        print(f"Fold {len(folds) + 1} of {len(areas)}: Area_{area} is held out.")
        train.run(_fold_flags(flags, area, folder))
        source = scenes.builder(flags, "s3dis", test_area=area)
        folds[area] = evaluate_scenes(tasks.load(folder), source, "test", workers, folder / "scores", flags.num_votes)
    pooled = training.Scores(np.sum([fold.confusion for fold in folds.values()], axis=0), source.classes.names)
    if workers.is_chief:
        each = {f"Area_{area}": fold.summary() for area, fold in folds.items()}
        mean = float(np.mean([fold.mean_iou for fold in folds.values()]))
        training.write_report(pooled, flags.log_dir, data_set="s3dis", folds=each, mean_iou_of_folds=mean)
        print(f"All {len(areas)} folds together:\n{pooled}\nWrote metrics.json and confusion.png to {flags.log_dir}")


def _fold_flags(flags: Flags, area: int, folder: Path) -> Flags:
    values = {name: getattr(flags, name) for name in flags.typed - {"num_votes"}}
    values |= {"test_area": area, "log_dir": folder}
    fold = Flags("train")
    train.define(fold)
    fold.parse([f"--{name}={','.join(value) if isinstance(value, list) else value}" for name, value in values.items()])
    return fold
