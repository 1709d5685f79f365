"""PointASNL's robustness experiments: a classifier's accuracy with noise among the points, and with few points."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from pointasnl_tf.clouds import atomic_path
from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks.shape_classifier import Shape, ShapeClassifier
from pointasnl_tf.tasks.variants import with_settings
from pointasnl_tf.training import Scores, Workers
from pointasnl_tf.training.reports import new_figure, save_figure

NOISE_COUNTS = (0, 1, 10, 50, 100)
POINT_COUNTS = (1024, 512, 256, 128, 64)

Data = Sequence[tuple[Shape, int]]


@dataclasses.dataclass(frozen=True)
class Sweep:
    """A classifier's scores at each of several counts. Printing it gives a table.

    Attributes:
        counted: What was counted, such as "noise points".
        scores: {count: its scores}.
    """

    counted: str
    scores: dict[int, Scores]

    @property
    def accuracy(self) -> dict[int, float]:
        return {count: scores.accuracy for count, scores in self.scores.items()}

    def pooled(self, workers: Workers) -> Sweep:
        """The sweep over all workers' shares together."""
        return Sweep(self.counted, {count: workers.pool(scores) for count, scores in self.scores.items()})

    def write(self, stem: str | os.PathLike) -> None:
        """Writes the table to `stem`.csv, as fractions, and the plot to `stem`.png."""
        lines = [f"{self.counted.replace(' ', '_')},accuracy,mean_class_accuracy"]
        lines += [f"{count},{each.accuracy},{each.mean_class_accuracy}" for count, each in self.scores.items()]
        with atomic_path(f"{stem}.csv") as temporary:
            temporary.write_text("\n".join(lines) + "\n")
        plot_sweeps(f"{stem}.png", {"": self})

    def __str__(self) -> str:
        lines = [f"{self.counted:>12} {'accuracy':>9} {'mean class accuracy':>20}"]
        rows = (f"{n:12,} {each.accuracy:9.2%} {each.mean_class_accuracy:20.2%}" for n, each in self.scores.items())
        return "\n".join([*lines, *rows])


def noise_sweep(task: ShapeClassifier, data: Data, num_votes: int = 1, counts: Sequence[int] = NOISE_COUNTS) -> Sweep:
    """Scores a classifier with more and more of each shape's points moved to places from U(-1, 1).

    Args:
        task: The classifier.
        data: (shape, class id) pairs.
        num_votes: As for the task's `score`.
        counts: The numbers of points to move. Those above the task's `num_points` are left out.
    """
    return Sweep("noise points", {n: task.score(data, num_votes, n) for n in counts if n <= task.num_points})


def sparsity_sweep(
    task: ShapeClassifier, data: Data, num_votes: int = 1, counts: Sequence[int] = POINT_COUNTS
) -> Sweep:
    """Scores a classifier with its own number of points a shape, and with fewer, drawn evenly from those.

    Args:
        task: The classifier.
        data: (shape, class id) pairs.
        num_votes: As for the task's `score`.
        counts: The smaller numbers of points.
    """
    scores = {task.num_points: task.score(data, num_votes)}
    for count in sorted((count for count in counts if count < task.num_points), reverse=True):
        scores[count] = with_settings(task, num_points=count, uniform=False).score(data, num_votes)
    return Sweep("points", scores)


def plot_sweeps(path: str | os.PathLike, sweeps: Mapping[str, Sweep]) -> None:
    """Plots the accuracy of several models, with the counts evenly spaced as in the paper.

    Args:
        path: The picture's file.
        sweeps: {a model's name: its sweep}, all over the same counts.
    """
    if len({(sweep.counted, *sweep.scores) for sweep in sweeps.values()}) != 1:
        raise InputError("A plot takes one or more sweeps over the same counts.")
    figure = new_figure(5.5, 4)
    axes, lines = figure.subplots(), []
    for sweep in sweeps.values():
        lines += axes.plot(list(map(str, sweep.scores)), [100 * value for value in sweep.accuracy.values()], "o-")
    axes.set(xlabel=sweep.counted, ylabel="accuracy (%)")
    axes.grid(alpha=0.3)
    if any(sweeps):
        for text, name in zip(axes.legend(lines, ["-"] * len(lines)).get_texts(), sweeps, strict=True):
            text.set(text=name, parse_math=False)
    save_figure(figure, Path(path))
