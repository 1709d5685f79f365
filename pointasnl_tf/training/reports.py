"""Files for people to read: scores, the confusion matrix and training curves."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pointasnl_tf.clouds import atomic_path
from pointasnl_tf.training.scores import Scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_json(path: Path, content: Any) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def write_report(scores: Scores, folder: str | os.PathLike, **extra: Any) -> None:
    """Writes metrics.json and confusion.png.

    Args:
        scores: From a task's `score`.
        folder: It is made if need be.
        **extra: More entries for metrics.json.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "metrics.json", extra | scores.as_dict())
    save_figure(draw_confusion(scores), folder / "confusion.png")


def draw_confusion(scores: Scores) -> Figure:
    """Draws the confusion matrix, with each row as shares of its class.

    Args:
        scores: From a task's `score`.
    """
    count = len(scores.class_names)
    side = min(3 + 0.3 * count, 30)
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    shares = scores.confusion / np.maximum(scores.support, 1)[:, None]
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="share of the true class", shrink=0.7)
    axes.set_xticks(range(count), scores.class_names, rotation=90, parse_math=False)
    axes.set_yticks(range(count), scores.class_names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true", title=f"accuracy {scores.accuracy:.1%}, mIoU {scores.mean_iou:.1%}")
    for row, column in np.argwhere(shares >= 0.005):
        share = shares[row, column]
        color = "white" if share > 0.5 else "black"
        axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", size=7, color=color)
    return figure


def write_curves(history: Sequence[dict[str, float]], score: str, path: Path) -> None:
    """Plots the loss and a score, in training and in validation, against the epoch."""
    figure = new_figure(9, 3.5)
    for axes, name in zip(figure.subplots(1, 2), ("loss", score), strict=True):
        for key, label in ((name, "training"), (f"val_{name}", "validation")):
            if points := [(row["epoch"], row[key]) for row in history if key in row]:
                axes.plot(*zip(*points, strict=True), marker=".", label=label)
                axes.legend()
        axes.set(xlabel="epoch", ylabel=name)
    save_figure(figure, path)


def new_figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure  # Slow to import, and most processes draw nothing.

    return Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Figure, path: Path) -> None:
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format="png", dpi=100)
