"""The networks through `predict_on_batch` and `fit`, in both forms.

Every figure comes from a process of its own. Arguments pick the rows whose names contain one of them.
"""

import dataclasses
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from pointasnl_tf import layers, models, ops, training
from pointasnl_tf.choices import FORMS
from pointasnl_tf.experiments.benchmarks import inputs
from pointasnl_tf.experiments.benchmarks.memory import in_new_process, peak_gigabytes
from pointasnl_tf.experiments.benchmarks.stopwatch import cores, median_seconds


def _odd_widths() -> keras.Model:
    cloud = keras.Input((None, 6))
    points, features = cloud[:, :, :3], cloud[:, :, 3:]
    level = layers.EncoderLevel((37, 51, 75), stride=7, num_neighbors=27, num_shift_neighbors=9)(points, features)
    return keras.Model(cloud, layers.DecoderLevel((99, 13), num_neighbors=11)(*level, points, features))


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    network: Callable[[], keras.Model]
    data: Callable[[], np.ndarray]
    gigaflops: float | None = None  # Of one pass. A training step counts as three.
    threads: int = 0
    trains_in: tuple[ops.Form, ...] = ("compiled",)


_CLASSIFIER, _SEGMENTER, _DEEP = models.PointASNLClassifier, models.PointASNLSegmenter, models.DeepPointASNLSegmenter
PAPER_ROWS = [
    Row("Classifier, 16 x 1,024", _CLASSIFIER, partial(inputs.shapes, 16, 1024), 27.1, trains_in=FORMS),
    Row("Segmenter, 6 x 8,192", _SEGMENTER, partial(inputs.blocks, 6, 8192), 46.8, trains_in=FORMS),
    Row("Deep, 4 x 8,192", _DEEP, partial(inputs.blocks, 4, 8192), 26.9, trains_in=FORMS),
]
ROWS = [
    *PAPER_ROWS,
    Row("Classifier, 1 x 1,024", _CLASSIFIER, partial(inputs.shapes, 1, 1024), 1.69, trains_in=()),
    Row("Classifier, 16 x 1,024, thinned", partial(_CLASSIFIER, thinning=4), partial(inputs.shapes, 16, 1024)),
    Row("Segmenter, 6 x 8,192, repeats", _SEGMENTER, partial(inputs.blocks, 6, 8192, True), 46.8),
    Row("Segmenter, 3 x 5,000", _SEGMENTER, partial(inputs.blocks, 3, 5000)),
    Row("Deep, 1 x 40,960", _DEEP, partial(inputs.blocks, 1, 40_960)),
    Row("Deep, 4 x 8,192, 1 thread", _DEEP, partial(inputs.blocks, 4, 8192), threads=1),
    Row("Compact, 4 x 4,096", models.CompactPointASNLSegmenter, partial(inputs.blocks, 4, 4096)),
    Row("Odd widths, 3 x 5,000", _odd_widths, partial(inputs.blocks, 3, 5000), trains_in=FORMS),
    Row("Point Attention, 4 x 8,192", models.PointAttentionSegmenter, partial(inputs.blocks, 4, 8192), trains_in=FORMS),
]


@dataclasses.dataclass(frozen=True)
class Result:
    seconds: float
    first_seconds: float
    gigabytes: float
    weights: int
    matrix_gflops: float


def _matrix_gflops() -> float:
    left, right = np.ones((4096, 1024), np.float32), np.ones((1024, 1024), np.float32)
    return 2 * 4096 * 1024 * 1024 / median_seconds(lambda: left @ right, 0, 25) / 1e9


def _measure(row: Row, train: bool, form: ops.Form) -> Result:
    network, x = row.network(), row.data()
    with ops.use(form):
        if train:
            network.compile(training.Adam(), training.CrossEntropy())
            *shape, num_classes = network.compute_output_shape(x.shape)
            batches = tf.data.Dataset.from_tensors((x, np.random.default_rng(0).integers(num_classes, size=shape)))
            ends = [time.perf_counter()]
            clock = keras.callbacks.LambdaCallback(on_train_batch_end=lambda *_, **__: ends.append(time.perf_counter()))
            network.fit(batches.repeat(8 if form == "compiled" else 3), callbacks=[clock], shuffle=False, verbose=0)
            first, seconds = ends[1] - ends[0], float(np.median(np.diff(ends[1:])))
        else:
            start = time.perf_counter()
            network.predict_on_batch(x)
            first = time.perf_counter() - start
            seconds = median_seconds(lambda: network.predict_on_batch(x), 1.5)
    return Result(seconds, first, peak_gigabytes(), network.count_params(), _matrix_gflops())


def _run(row: Row, train: bool, form: ops.Form) -> Result:
    threads = str(row.threads or cores())
    os.environ.update(TF_ENABLE_ONEDNN_OPTS="1", TF_NUM_INTRAOP_THREADS=threads, TF_NUM_INTEROP_THREADS=threads)
    return in_new_process(_measure, row, train, form)


def main(filters: Sequence[str] = ()) -> None:
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would hold NumPy to a slower kernel.
        os.environ.pop(name, None)
    rows = [row for row in ROWS if not filters or any(text in row.name for text in filters)]
    calls = [(row, train) for row in rows for train in (False, True) if row.trains_in or not train]
    results = [
        (row, train, {form: _run(row, train, form) for form in (row.trains_in if train else FORMS)})
        for row, train in training.progress_bar(calls, "Timing", "row")
    ]
    rate = statistics.median(forms["compiled"].matrix_gflops for _, _, forms in results)
    print(f"Networks on {cores()} cores with {ops.instruction_set()}. NumPy's matrix rate is {rate:.0f} GFLOP/s.\n")
    print("| Network, batch | Call | ms | Portable | Matrix rate | Peak GB | First call, s | Weights |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for row, train, forms in results:
        compiled = forms["compiled"]
        cells = [
            row.name,
            "`fit`" if train else "predict",
            _milliseconds(compiled.seconds),
            _milliseconds(forms["portable"].seconds) if "portable" in forms else "",
            f"{row.gigaflops * (3 if train else 1) / compiled.seconds / rate:.0%}" if row.gigaflops else "",
            f"{compiled.gigabytes:.2f}",
            f"{compiled.first_seconds:.1f}",
            f"{compiled.weights / 1e6:.1f} M",
        ]
        print(f"| {' | '.join(cells)} |")


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{int(seconds < 0.1)}f}"


if __name__ == "__main__":
    main(sys.argv[1:])
