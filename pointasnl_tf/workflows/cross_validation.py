"""The 6-fold protocol of S3DIS."""

import logging
from pathlib import Path

import numpy as np

from pointasnl_tf import training
from pointasnl_tf.errors import InputError
from pointasnl_tf.workflows.benchmark import Benchmark
from pointasnl_tf.workflows.config import EvaluationConfig
from pointasnl_tf.workflows.devices import choose_strategy
from pointasnl_tf.workflows.evaluation import evaluate
from pointasnl_tf.workflows.training_config import SixFoldConfig
from pointasnl_tf.workflows.training_plan import train

logger = logging.getLogger(__name__)


def six_fold(config: SixFoldConfig) -> training.Scores:
    """Trains without each area in turn, in a folder of its own in `log_dir`, and pools the scores on them.

    Args:
        config: The settings of each fold's run.
    """
    if config.dataset != "s3dis" or config.given & {"test_area", "test_scenes"}:
        raise InputError("The folds are the areas of S3DIS: use `preset=s3dis`, and no `test_area` or `test_scenes`.")
    areas = [int(area.removeprefix("Area_")) for area in Benchmark("s3dis").builder(config).sources]
    if len(areas) < 2:
        raise InputError(f"{config.data} holds only Area_{areas[0]}, which leaves nothing to train on.")
    folds: dict[str, training.Scores] = {}
    for area in areas:
        folder = Path(config.log_dir, f"area_{area}")
        logger.info("Fold %d of %d: Area_%d is held out.", len(folds) + 1, len(areas), area)
        train(config.changed(test_area=[area], log_dir=folder))
        scoring = config.values("data", "dataset", "prepared_dir", "num_votes") | {"test_area": [area]}
        folds[f"Area_{area}"] = evaluate(
            EvaluationConfig.load(model_path=folder, dump_dir=folder / "scores", **scoring)
        )
    class_names = folds[f"Area_{areas[0]}"].class_names
    pooled = training.Scores(np.sum([fold.confusion for fold in folds.values()], axis=0), class_names)
    if training.Workers(choose_strategy(config)).is_chief:
        each = {name: fold.summary() for name, fold in folds.items()}
        mean = float(np.mean([fold.mean_iou for fold in folds.values()]))
        training.write_report(pooled, config.log_dir, data_set="s3dis", folds=each, mean_iou_of_folds=mean)
        logger.info("All %d folds together:\n%s\nWrote the results to %s", len(areas), pooled, config.log_dir)
    return pooled
