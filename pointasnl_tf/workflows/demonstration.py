"""The demo, which needs no download."""

import functools
import logging
from pathlib import Path
from typing import Any

import keras

from pointasnl_tf import clouds, pipelines, tasks, training
from pointasnl_tf.data_prep import generated_rooms
from pointasnl_tf.data_prep.landscapes import landscape
from pointasnl_tf.workflows.config import DemoConfig
from pointasnl_tf.workflows.figures.comparison import write_comparison

logger = logging.getLogger(__name__)

LANDSCAPE: dict[str, Any] = {"seed": 0, "kind": "village", "density": 12, "side": 120}
TRAINING_ROOMS = range(1, 41)
UNSEEN_ROOM = 0
CROPPING = pipelines.GridCrops(cell_size=0.07, num_points=2048, upright=True)


def demo(config: DemoConfig) -> training.Scores:
    """Labels a generated landscape with the ready-made model. Then trains on generated rooms, and labels another.

    Args:
        config: The folder for the results, and how long to train.
    """
    _label_landscape(Path(config.log_dir))
    return _train_on_rooms(config, Path(config.log_dir))


def _label_landscape(folder: Path) -> None:
    task, cloud = tasks.from_pretrained("airborne"), landscape(**LANDSCAPE)
    scores = task.score([cloud], watchers=[functools.partial(_keep, folder / "landscape.laz")])
    logger.info("The ready-made model on a generated landscape of %s points:\n%s\n", f"{len(cloud):,}", scores)
    logger.info("%s holds the picture landscape.png, and the labelled landscape.laz.\n", folder)


def _keep(path: Path, cloud: clouds.PointCloud, labeling: tasks.Labeling) -> None:
    clouds.write(path, cloud, labeling.ids)
    write_comparison(path.with_suffix(".png"), cloud, labeling.ids, labeling.classes)


def _train_on_rooms(config: DemoConfig, folder: Path) -> training.Scores:
    logger.info(
        "Generating %d furnished rooms, and training on them for %g min.", len(TRAINING_ROOMS), config.max_minutes
    )
    data = [generated_rooms.furnished_room(number) for number in TRAINING_ROOMS]
    keras.utils.set_random_seed(config.seed)
    if (folder / "latest_model.keras").exists():
        task = tasks.load(folder / "latest_model.keras")
    else:
        task = tasks.SceneSegmenter.from_clouds(data, classes=generated_rooms.CLASSES, features=(), cropping=CROPPING)
    training.train(task, data, folder, max_minutes=config.max_minutes, epoch_samples=1000, seed=config.seed)
    assert isinstance(task, tasks.SceneSegmenter)
    room = generated_rooms.furnished_room(UNSEEN_ROOM)
    scores = task.score([room], watchers=[functools.partial(_keep, folder / "room.ply")])
    training.write_report(scores, folder)
    logger.info("\nAn unseen room:\n%s\n", scores)
    logger.info("%s holds best_model.keras, metrics.json, the picture room.png, and the labelled room.ply.", folder)
    return scores
