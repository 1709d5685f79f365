"""Labelling a scene through an export, beside `task.label`. Each runs in a process of its own.

With no arguments it times an untrained deep segmenter on floors of generated rooms. Given a model and files, as in
`serving.py run/best_model.keras scan.laz`, it labels those.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.experiments.benchmarks.inputs import floor_of_rooms
from pointasnl_tf.experiments.benchmarks.memory import in_new_process, peak_gigabytes

SIZES = (25_000, 250_000, 1_000_000)


def main(arguments: Sequence[str] = ()) -> None:
    print("| Scene | Points | Through | Seconds | µs a point | Peak GB | Same labels |\n|---|--:|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        model, *files = arguments or [_untrained_model(folder)]
        task = pa.tasks.load(model)
        ways = {"`task.label`": Path(model)}
        ways |= {f"{form} export": task.export(folder, ops=form) for form in ("compiled", "portable")}
        expected: dict[int, np.ndarray] = {}
        for way, path in ways.items():
            rows = in_new_process(_measure, path, task.features, files)
            for number, (name, labels, seconds, peak) in enumerate(rows):
                same = np.mean(labels == expected.setdefault(number, labels))
                cells = f"{seconds:.1f} | {1e6 * seconds / len(labels):.1f} | {peak:.1f} | {same:.3%}"
                print(f"| {name} | {len(labels):,} | {way} | {cells} |", flush=True)


def _untrained_model(folder: str) -> str:
    keras.utils.set_random_seed(0)
    network, classes = pa.models.DeepPointASNLSegmenter(13), list("abcdefghijklm")
    encoding = pa.pipelines.Encoding(tuple(map(pa.pipelines.Feature, pa.clouds.COLOR)))
    task = pa.tasks.SceneSegmenter(network, classes, pa.pipelines.GridCrops(), encoding)
    task.save(path := f"{folder}/model.keras")
    return path


def _measure(path: Path, features: Sequence[str], files: Sequence[str]) -> list[tuple[str, np.ndarray, float, float]]:
    label = pa.tasks.load(path).label if path.suffix == ".keras" else export_client(path, features)
    rows: list = []
    for name, cloud in _scenes(files):
        if not rows:
            label(cloud.select(slice(500)))  # Tracing and graph optimisation.
        start = time.perf_counter()
        rows.append((name, label(cloud), time.perf_counter() - start, peak_gigabytes()))
    return rows


def export_client(
    path: Path, features: Sequence[str], record: tf.compat.v1.RunMetadata | None = None
) -> Callable[[pa.clouds.PointCloud], np.ndarray]:
    """Runs the export in a session, as TF Serving does. Each request writes the times of its ops into `record`."""
    tf.get_logger().setLevel("ERROR")  # Sessions are deprecated in Python only.
    session = tf.compat.v1.Session(graph=tf.Graph())
    signature = tf.compat.v1.saved_model.load(session, ["serve"], str(path)).signature_def["labels_with_units"]
    options = tf.compat.v1.RunOptions(trace_level="NO_TRACE" if record is None else "SOFTWARE_TRACE")

    def label(cloud: pa.clouds.PointCloud) -> np.ndarray:
        cloud = cloud.with_fields(category=np.zeros(len(cloud)))  # For a part segmenter.
        request = {"points": cloud.in_meters().xyz[None], "features": cloud.features(features)[None]}
        request |= {"meters_per_unit": np.ones(1), "color_range": np.ones(1)}
        feeds = {tensor.name: request[name] for name, tensor in signature.inputs.items()}
        return session.run(signature.outputs["labels"].name, feeds, options, record)[0]

    return label


def _scenes(files: Sequence[str]) -> Iterator[tuple[str, pa.clouds.PointCloud]]:
    if files:
        return ((Path(file).name, pa.clouds.read(file)) for file in files)
    return (("generated rooms", floor_of_rooms(size)) for size in SIZES)


if __name__ == "__main__":
    main(sys.argv[1:])
