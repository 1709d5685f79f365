"""A scene's labels, and running the long TensorFlow call that finds them with a progress bar and Ctrl-C."""

import concurrent.futures
import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.training import Scores, confusion_matrix, progress_bar
from pointasnl_tf.training.scores import ruled_out

_job_numbers = itertools.count()
_bars: dict[int, Any] = {}  # Of the jobs that are still wanted.


@dataclasses.dataclass(frozen=True, eq=False)
class Labeling:
    """The answers for one cloud, with a row for each of its points. A segmenter's `labeling` makes one.

    Attributes:
        classes: The task's classes.
        indices: (N,) positions in `classes`, or -1 where there is no answer.
        confidence: (N,) probabilities of the answers, or 0 where there is none.
    """

    classes: ClassTable
    indices: np.ndarray  # (N,) class indices.
    confidence: np.ndarray  # (N,) the probability of that class.
    _probabilities: Callable[[], np.ndarray]
    _kept_rows: np.ndarray  # The points that keep a class which the model lacks.
    _kept_ids: np.ndarray | int

    @functools.cached_property
    def probabilities(self) -> np.ndarray:
        """(N, classes). Unless they were asked for in advance, the scene is labelled a second time to get them."""
        return self._probabilities()

    @property
    def ids(self) -> np.ndarray:
        """(N,) class ids, and `classes.unlabeled_id` where there is no answer."""
        return self.ids_as(np.int64)

    def ids_as(self, dtype: type[np.integer]) -> np.ndarray:
        """`ids` in a type that holds them, and may take less memory."""
        ids = self.classes.ids_at(self.indices, dtype)
        ids[self._kept_rows] = self._kept_ids
        return ids

    def scores(self, true_ids: np.ndarray) -> Scores:
        truth, count = self.classes.indices(true_ids, with_sets=True), len(self.classes)
        confusion = confusion_matrix(np.where(truth < count, truth, -1), self.indices, count)
        against_sets = ruled_out(truth - count, self.indices, self.classes.allowed)
        return Scores(confusion, self.classes.names, ruled_out=against_sets)

    def errors(self, true_ids: np.ndarray) -> np.ndarray:
        """(N,) 1 where the label rules the answer out, 0 where it does not, and NaN without a label or an answer."""
        truth = self.classes.indices(true_ids, with_sets=True)
        allowed = np.vstack([np.eye(len(self.classes), dtype=bool), self.classes.allowed])
        return np.where((truth >= 0) & (self.indices >= 0), ~allowed[truth, self.indices], np.float32("nan"))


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
