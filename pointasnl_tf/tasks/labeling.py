"""A scene's labels, and running the long TensorFlow call that finds them with a progress bar and Ctrl-C."""

import concurrent.futures
import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.training import progress_bar

_job_numbers = itertools.count()
_bars: dict[int, Any] = {}  # Of the jobs that are still wanted.


@dataclasses.dataclass(frozen=True, eq=False)
class Labeling:
    """The answers for one cloud, a row for each of its points. All but `indices` are worked out when asked for."""

    classes: ClassTable
    indices: np.ndarray  # (N,) class indices, and -1 where there is no answer.
    _rows: tf.Tensor  # (N,) into the table, or -1.
    _table: tf.Tensor  # (cells, classes)

    @property
    def ids(self) -> np.ndarray:
        """(N,) class ids, and `classes.unlabeled_id` where there is no answer."""
        return np.array([*self.classes.ids, self.classes.unlabeled_id])[self.indices]

    @property
    def probabilities(self) -> np.ndarray:
        """(N, classes), and zeros where there is no answer."""
        return per_point(self._table, self._rows, 0).numpy()

    @property
    def confidence(self) -> np.ndarray:
        """(N,) the probability of each point's class."""
        return per_point(tf.reduce_max(self._table, axis=1), self._rows, 0).numpy()


def per_point(table: tf.Tensor, rows: tf.Tensor, missing: float) -> tf.Tensor:
    """The given rows of a table, with `missing` for row -1."""
    padding = [[1, 0]] + [[0, 0]] * (table.shape.rank - 1)
    return tf.gather(tf.pad(table, padding, constant_values=missing), rows + 1)


def run_job(call: Callable[[tf.Tensor], Any], description: str) -> Any:
    """Returns `call(job)`, whose graph must `report` on that job. It runs on a thread, so that Ctrl-C gets through."""
    job = next(_job_numbers)
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with (
        progress_bar(None, description, "", total=1.0, bar_format=layout) as _bars[job],
        concurrent.futures.ThreadPoolExecutor(1) as pool,
    ):
        try:
            future = pool.submit(call, tf.constant(job, tf.int64))
            while not concurrent.futures.wait([future], timeout=0.1).done:
                pass  # Python handles a signal that reached another thread only between two waits.
            return future.result()
        finally:
            del _bars[job]


def report(job: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    """Moves a job's bar to a share of the work, and says whether the job is still wanted."""

    def update(job: np.ndarray, share: np.ndarray) -> bool:
        if (bar := _bars.get(int(job))) is not None:
            bar.update(max(float(share) - 1e-9 - bar.n, 0))
        return bar is not None

    return tf.ensure_shape(tf.numpy_function(update, [job, share], tf.bool), [])
