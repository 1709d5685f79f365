"""Labelling whole scenes with the deep segmenter and one vote: a LiDAR sweep, and how time and memory grow.

Name some of `sweep`, `compiled` and `portable` to run only those.
"""

import sys
import time
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.experiments.benchmarks import inputs
from pointasnl_tf.experiments.benchmarks.memory import in_new_process, peak_gigabytes
from pointasnl_tf.experiments.benchmarks.stopwatch import median_seconds
from pointasnl_tf.ops.form import Form
from pointasnl_tf.pipelines import Encoding, Feature, GridCrops

SIZES: dict[Form, tuple[int, ...]] = {"compiled": (400_000, 4_000_000), "portable": (100_000, 400_000)}
CELL_SIZE = 0.04


def main(parts: Sequence[str] = ()) -> None:
    print("| Scene | Ops | Points | Seconds | µs a point | In the network | Peak GB |\n|---|---|--:|--:|--:|--:|--:|")
    parts = parts or ("sweep", *SIZES)
    if "sweep" in parts:
        print(in_new_process(_sweep), flush=True)
    for form, sizes in SIZES.items():
        for size in sizes if form in parts else ():
            print(in_new_process(_terrain, form, size), flush=True)


def _sweep() -> str:
    points, name = inputs.sweep()
    task = _task(GridCrops(0.06, 10_240), Encoding(frame="sensor"))
    cloud = pa.clouds.PointCloud(points, {"label": np.zeros(len(points))})
    batches = [batch for batch, _ in task.dataset([cloud], batch_size=4)]  # The crops that `label` makes.
    network = tf.function(task.network, [tf.TensorSpec([None, 10_240, 3])])
    works = (lambda: task.label(cloud), lambda: [network(batch) for batch in batches])
    whole, alone = np.median([[median_seconds(work, 0, 1) for work in works] for _ in range(7)], axis=0)
    return _row(name, "compiled", len(points), whole, f"{alone / whole:.0%}")


def _terrain(form: Form, size: int) -> str:
    """Hills with a point in nearly every cell, which is the most work and memory that a point can cost."""
    task, random = _task(GridCrops(CELL_SIZE), Encoding(tuple(map(Feature, pa.clouds.COLOR)))), np.random.default_rng(0)
    xyz = np.empty((size, 3))
    xyz[:, 0], xyz[:, 1] = np.divmod(random.permutation(size), round(size**0.5))
    xyz[:, 2] = 10 * np.sin(xyz[:, 0] / 50) * np.cos(xyz[:, 1] / 70)
    xyz += random.uniform(-0.1, 0.1, xyz.shape)
    xyz *= CELL_SIZE
    cloud = pa.clouds.PointCloud(xyz, {"color": random.integers(256, size=(size, 3), dtype=np.uint8)})
    with pa.ops.use(form):
        task.label(cloud.select(slice(500)))  # Tracing and graph optimisation.
        start = time.perf_counter()
        task.label(cloud)
    return _row("generated terrain", form, size, time.perf_counter() - start, "")


def _task(cropping: GridCrops, encoding: Encoding) -> pa.tasks.SceneSegmenter:
    keras.utils.set_random_seed(0)
    network = pa.models.DeepPointASNLSegmenter(20, encoding.channels)
    return pa.tasks.SceneSegmenter(network, list(map(str, range(20))), cropping, encoding)


def _row(name: str, form: str, size: int, seconds: float, share: str) -> str:
    times = f"{seconds:.2f} | {1e6 * seconds / size:.1f} | {share}"
    return f"| {name} | {form} | {size:,} | {times} | {peak_gigabytes():.2f} |"


if __name__ == "__main__":
    main(sys.argv[1:])
