"""How fast each scene preset's input pipeline delivers batches, beside how fast its training step consumes them."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.data_prep.generated_rooms import furnished_room
from pointasnl_tf.experiments.benchmarks import inputs
from pointasnl_tf.experiments.benchmarks.stopwatch import median_seconds
from pointasnl_tf.workflows.benchmark_views import scene_view

PRESETS = ("s3dis", "scannet_grid", "semantic_kitti", "semantic_kitti_grid", "scannet_grid --recipe modern")
BATCHES = 50  # Timed together, so that batches that were fetched ahead do not count.


def main() -> None:
    print("| Preset | Scenes | Batches made a second | Batches trained a second | Ratio |\n|---|---|--:|--:|--:|")
    for preset in PRESETS:
        task = _task(preset)
        step = None
        for name, data in _scenes(task):
            batches = iter(task.dataset(data, training=True))
            made = BATCHES / median_seconds(functools.partial(_take, batches), 1)
            step = step or median_seconds(functools.partial(task.train_on_batch, *next(batches)), 2)
            print(f"| `{preset}` | {name} | {made:.0f} | {1 / step:.1f} | {made * step:.0f}x |", flush=True)


def _take(batches: Iterator[tf.Tensor]) -> None:
    for _ in itertools.islice(batches, BATCHES):
        pass


def _task(preset: str) -> pa.tasks.SceneSegmenter:
    name, _, recipe_name = preset.partition(" --recipe ")
    config = pa.workflows.TrainingConfig.load(data="unused", preset=name)
    recipe = pa.training.Recipe.named(recipe_name or "release", batch_size=config.batch_size)
    known = pa.data_prep.BUILDERS[config.dataset]
    view = scene_view(config, known.DEFAULTS, recipe.scene_view)
    network = pa.models.NETWORKS[config.model].cls(len(known.classes), view["encoding"].channels)
    task = pa.tasks.SceneSegmenter(network, known.classes, recipe=recipe, **view)
    task.compile()
    return task


def _scenes(task: pa.tasks.SceneSegmenter) -> Iterator[tuple[str, Sequence[pa.clouds.PointCloud]]]:
    def labelled(xyz: np.ndarray) -> list[pa.clouds.PointCloud]:
        fields = dict.fromkeys(task.features, np.ones(len(xyz), np.uint8))
        return [pa.clouds.PointCloud(xyz, fields | {"label": np.full(len(xyz), task.classes.ids[0])})]

    if task.encoding.frame == "sensor":
        points, name = inputs.sweep()
        yield name, labelled(points)
        return
    room = furnished_room(0).xyz
    yield "a generated room", labelled(room)
    places = 7.5 * np.array(list(np.ndindex(8, 8, 1)))
    yield (
        f"one scene of 64 rooms, {64 * len(room) / 1e6:.0f} million points",
        labelled((room + places[:, None]).reshape(-1, 3)),
    )
    if isinstance(task.cropping, pa.pipelines.Blocks):
        copies = room + np.random.default_rng(0).normal(0, 0.003, (10, *room.shape))
        yield "a room at S3DIS's density, 9,000 points a m²", labelled(copies.reshape(-1, 3))


if __name__ == "__main__":
    main()
