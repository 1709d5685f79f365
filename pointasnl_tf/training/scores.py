"""Scores of a labelling, all derived from its confusion matrix."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, num_classes: int) -> np.ndarray:
    """Counts of class indices, with the truth in rows. Pairs that hold a negative index are left out.

    Args:
        truth: (N,) class indices.
        predicted: (N,) class indices.
        num_classes: The side of the matrix.
    """
    scored = (truth >= 0) & (predicted >= 0)
    pairs = truth[scored].astype(np.int64) * num_classes + predicted[scored]
    return np.bincount(pairs, minlength=num_classes**2).reshape(num_classes, num_classes)


def ruled_out(sets: np.ndarray, predicted: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """`Scores.ruled_out`, from each point's row of the (sets, classes) mask `allowed`, or a negative number."""
    scored = (sets >= 0) & (predicted >= 0)
    sets, predicted = sets[scored], predicted[scored]
    return np.bincount(predicted[~allowed[sets, predicted]], minlength=allowed.shape[1])


@dataclasses.dataclass(frozen=True, eq=False)
class Scores:
    """Scores as fractions. The means are over the classes that occur in the truth, and 0 if there is none.

    Attributes:
        confusion: (classes, classes) counts, with the truth in rows.
        class_names: In the same order.
        ruled_out: For each class, the points that were given it against a label that allows several other classes.
            They lower its IoU, and count in no other score.
    """

    confusion: np.ndarray
    class_names: Sequence[str]
    ruled_out: np.ndarray | int = dataclasses.field(default=0, kw_only=True)

    @property
    def support(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion) / max(self.confusion.sum(), 1))

    @property
    def class_accuracy(self) -> np.ndarray:
        return np.diag(self.confusion) / np.maximum(self.support, 1)

    @property
    def iou(self) -> np.ndarray:
        hits = np.diag(self.confusion)
        return hits / np.maximum(self.support + self.confusion.sum(axis=0) + self.ruled_out - hits, 1)

    @property
    def mean_class_accuracy(self) -> float:
        return self._mean(self.class_accuracy)

    @property
    def mean_iou(self) -> float:
        return self._mean(self.iou)

    @property
    def missing_classes(self) -> list[str]:
        return [name for name, count in zip(self.class_names, self.support, strict=True) if not count]

    def summary(self) -> dict[str, float]:
        return {"accuracy": self.accuracy, "mean_class_accuracy": self.mean_class_accuracy, "mean_iou": self.mean_iou}

    def as_dict(self) -> dict[str, Any]:
        """Everything, as plain values. A class that is missing from the truth has no accuracy or IoU."""
        rows = zip(
            self.class_names, self.support.tolist(), self.class_accuracy.tolist(), self.iou.tolist(), strict=True
        )
        classes = [
            {"name": name, "count": count, "accuracy": accuracy if count else None, "iou": iou if count else None}
            for name, count, accuracy, iou in rows
        ]
        details = {"classes": classes, "missing_classes": self.missing_classes, "confusion": self.confusion.tolist()}
        return self.summary() | details

    def __str__(self) -> str:
        width = max(map(len, ["class", *self.class_names]))
        lines = [f"{'class':<{width}} {'count':>12} {'accuracy':>9} {'IoU':>7}"]
        for row in self.as_dict()["classes"]:
            scores = f"{row['accuracy']:9.1%} {row['iou']:7.1%}" if row["count"] else "  not in the truth"
            lines.append(f"{row['name']:<{width}} {row['count']:12,} {scores}")
        lines.append(", ".join(f"{name} {value:.2%}" for name, value in self.summary().items()))
        return "\n".join(lines)

    def _mean(self, per_class: np.ndarray) -> float:
        return float(per_class.sum() / max(np.count_nonzero(self.support), 1))
