"""The networks in bfloat16 beside float32. The two take turns in one process, so that noise falls on both."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from pointasnl_tf import kernels, layers, tasks, training
from pointasnl_tf.choices import PRECISIONS, Precision
from pointasnl_tf.data_prep.landscapes import landscape
from pointasnl_tf.experiments.benchmarks.networks import PAPER_ROWS, Row
from pointasnl_tf.experiments.benchmarks.stopwatch import cores, seconds_of

_TURNS = 9


def _network_call(row: Row, is_training: bool) -> Callable[[Precision], Callable]:
    def make(precision: Precision) -> Callable:
        network, x = row.network(), tf.constant(row.data())
        layers.set_precision(network, precision)
        if not is_training:
            return lambda: network.predict_on_batch(x)
        network.compile(training.Adam(), training.CrossEntropy())
        *shape, num_classes = network.compute_output_shape(x.shape)
        y = tf.constant(np.random.default_rng(0).integers(num_classes, size=shape))
        return lambda: network.train_on_batch(x, y)

    return make


def _labeling_call(precision: Precision) -> Callable:
    task, cloud = tasks.from_pretrained("airborne"), landscape(7, "village", density=16, side=200)
    layers.set_precision(task, precision)
    return lambda: task.label(cloud)


def _print_row(title: str, make: Callable[[Precision], Callable]) -> None:
    calls, seconds = [make(precision) for precision in PRECISIONS], np.zeros((1 + _TURNS, len(PRECISIONS)))
    for turn, number in np.ndindex(seconds.shape):
        seconds[turn, number] = seconds_of(calls[number])
    full, low = np.median(seconds[1:], axis=0)
    print(f"| {title} | {1e3 * full:.0f} | {1e3 * low:.0f} | {full / low:.2f} |", flush=True)


def main() -> None:
    print(
        f"{cores()} cores; {kernels.describe()}\n\n| Work | float32, ms | bfloat16, ms | Speed-up |\n|---|--:|--:|--:|"
    )
    for row in PAPER_ROWS:
        _print_row(f"{row.name}, predict", _network_call(row, is_training=False))
        _print_row(f"{row.name}, a training step", _network_call(row, is_training=True))
    _print_row("The ready-made model, `task.label`", _labeling_call)


if __name__ == "__main__":
    main()
