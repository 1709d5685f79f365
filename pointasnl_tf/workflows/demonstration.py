"""The demo, which needs no download."""

import logging
from pathlib import Path

import keras

from pointasnl_tf import clouds, pipelines, tasks, training
from pointasnl_tf.data_prep import generated_rooms
from pointasnl_tf.workflows.config import DemoConfig
from pointasnl_tf.workflows.figures.comparison import write_comparison

logger = logging.getLogger(__name__)

TRAINING_ROOMS = range(1, 41)
UNSEEN_ROOM = 0
CROPPING = pipelines.GridCrops(cell_size=0.07, num_points=2048, upright=True)


def demo(config: DemoConfig) -> training.Scores:
    """Generates furnished rooms, trains on them, and labels an unseen one."""
    folder = Path(config.log_dir)
    logger.info("Generating %d furnished rooms, and training for %g minutes.", len(TRAINING_ROOMS), config.max_minutes)
    data = [generated_rooms.furnished_room(number) for number in TRAINING_ROOMS]
    keras.utils.set_random_seed(config.seed)
    if (folder / "latest_model.keras").exists():
        task = tasks.load(folder / "latest_model.keras")
    else:
        task = tasks.SceneSegmenter.from_clouds(data, classes=generated_rooms.CLASSES, features=(), cropping=CROPPING)
    training.train(task, data, folder, max_minutes=config.max_minutes, epoch_samples=1000, seed=config.seed)

    def keep(room: clouds.PointCloud, labeling: tasks.Labeling) -> None:
        write_comparison(folder / "room.png", room, labeling.ids, task.classes)
        clouds.write(folder / "room.ply", room, labeling.ids)

    assert isinstance(task, tasks.SceneSegmenter)
    scores = task.score([generated_rooms.furnished_room(UNSEEN_ROOM)], watchers=[keep])
    training.write_report(scores, folder)
    logger.info("\nAn unseen room:\n%s\n", scores)
    logger.info("%s holds best_model.keras, metrics.json, the picture room.png, and the labelled room.ply.", folder)
    return scores
