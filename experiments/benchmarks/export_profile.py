"""Where portable exports spend their time, by TensorFlow's own record of each op in one request."""

import collections
import contextlib
import os
import tempfile

import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.experiments.benchmarks.memory import in_new_process
from pointasnl_tf.experiments.benchmarks.serving import export_client
from pointasnl_tf.experiments.benchmarks.workspace import SCENE, SURVEY, Size, fill

# The segmenter gets few points, since every turn of its sampling loops is recorded.
_MODELS = {"The ready-made model": ("airborne", SURVEY, 100_000), "The segmenter on blocks": ("blocks", SCENE, 5_000)}
_SHOWN_OPS = 6


def main() -> None:
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")  # As in the table of whole jobs.
    print("| Export | Its costliest ops |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        in_new_process(fill, Size(points=100_000, shapes=12, steps=0))
        for name, request in _MODELS.items():
            times = in_new_process(_microseconds_by_op, *request)
            shares = (f"`{op}` {time / times.total():.0%}" for op, time in times.most_common(_SHOWN_OPS))
            print(f"| {name} | {', '.join(shares)} |", flush=True)


def _microseconds_by_op(model: str, input: str, points: int) -> collections.Counter[str]:
    task, record = pa.tasks.load(f"{model}.keras"), tf.compat.v1.RunMetadata()
    label = export_client(task.export(f"serving_{model}"), task.features, record)
    for _ in range(2):  # The second request's record replaces that of the first.
        label(pa.clouds.read(input).select(slice(points)))
    times = collections.Counter[str]()
    for device in record.step_stats.dev_stats:
        for node in device.node_stats:
            op = node.timeline_label.partition(" = ")[2].partition("(")[0]  # As in "name = Op(inputs)".
            times[op] += node.all_end_rel_micros
    return times


if __name__ == "__main__":
    main()
