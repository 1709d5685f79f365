"""Generates furnished rooms, trains on them, and labels an unseen one. It needs no download.

Example:
  pointasnl demo --log_dir runs/demo
"""

from pathlib import Path

import keras

import pointasnl_tf as pa
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.tasks.scene_report import write_comparison

TRAINING_ROOMS = range(1, 41)
UNSEEN_ROOM = 0
CROPPING = pa.pipelines.GridCrops(cell_size=0.07, num_points=2048, upright=True)


def define(flags: Flags) -> None:
    flags.define(str, "log_dir", "runs/demo", "The folder for the model, the scores and the picture.")
    flags.define(float, "max_minutes", 2.5, "How long to train.")
    flags.define(int, "seed", 0, "Decides the first weights, the crops and their augmentation.", minimum=0)


def run(flags: Flags) -> None:
    rooms, folder = pa.data_prep.generated_rooms, Path(flags.log_dir)
    print(f"Generating {len(TRAINING_ROOMS)} furnished rooms, and training for {flags.max_minutes:g} minutes.")
    data = [rooms.furnished_room(number) for number in TRAINING_ROOMS]
    keras.utils.set_random_seed(flags.seed)
    task = pa.tasks.SceneSegmenter.from_clouds(data, classes=rooms.CLASSES, features=(), cropping=CROPPING)
    pa.training.train(task, data, folder, max_minutes=flags.max_minutes, epoch_samples=1000, seed=flags.seed)

    room = rooms.furnished_room(UNSEEN_ROOM)
    labels = task.label(room)
    scores = pa.training.Scores(
        pa.training.confusion_matrix(room.labels, labels, len(task.classes)), task.classes.names
    )
    pa.training.write_report(scores, folder)
    write_comparison(folder / "room.png", room, labels, task.classes)
    pa.clouds.write(folder / "room.ply", room, labels)
    print(f"\nAn unseen room of {len(room):,} points:\n{scores}\n")
    print(f"{folder} holds best_model.keras, metrics.json, the picture room.png, and the labelled room.ply.")
