"""Scores of a part segmentation, in which every shape counts alike."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from pointasnl_tf.training.scores import Scores


def shape_iou(confusion: np.ndarray, parts: Collection[int]) -> float:
    """The mean IoU of one shape over its category's `parts`. A part in neither truth nor prediction scores 1."""
    hits = np.diag(confusion)
    unions = confusion.sum(axis=0) + confusion.sum(axis=1) - hits
    return float(np.where(unions > 0, hits / np.maximum(unions, 1), 1)[list(parts)].mean())


@dataclasses.dataclass(frozen=True, eq=False)
class PartScores(Scores):
    """The `Scores` of all points together, and the means over shapes that ShapeNetPart reports.

    Attributes:
        confusion: As for `Scores`.
        class_names: The names of the parts.
        ruled_out: As for `Scores`.
        category_names: The names of the categories.
        iou_sums: For each category, the sum over its shapes of their parts' mean IoU.
        shape_counts: The number of shapes in each category.
    """

    category_names: Sequence[str]
    iou_sums: np.ndarray  # Of each category's shapes.
    shape_counts: np.ndarray

    @property
    def category_iou(self) -> np.ndarray:
        return self.iou_sums / np.maximum(self.shape_counts, 1)

    @property
    def instance_mean_iou(self) -> float:
        """The mean over shapes."""
        return float(self.iou_sums.sum() / max(self.shape_counts.sum(), 1))

    @property
    def class_mean_iou(self) -> float:
        """The mean over the categories that have shapes."""
        return float(self.category_iou.sum() / max(np.count_nonzero(self.shape_counts), 1))

    def summary(self) -> dict[str, float]:
        return super().summary() | {"instance_mean_iou": self.instance_mean_iou, "class_mean_iou": self.class_mean_iou}

    def as_dict(self) -> dict[str, Any]:
        rows = zip(self.category_names, self.shape_counts.tolist(), self.category_iou.tolist(), strict=True)
        categories = [{"name": name, "shapes": count, "iou": iou if count else None} for name, count, iou in rows]
        return super().as_dict() | {"categories": categories}

    def __str__(self) -> str:
        width = max(map(len, ["category", *self.category_names]))
        lines = [f"{'category':<{width}} {'shapes':>7} {'IoU':>7}"]
        for row in self.as_dict()["categories"]:
            lines.append(
                f"{row['name']:<{width}} {row['shapes']:7,}" + (f" {row['iou']:7.1%}" if row["shapes"] else "")
            )
        shown = ("accuracy", "instance_mean_iou", "class_mean_iou")
        return "\n".join([*lines, ", ".join(f"{name} {getattr(self, name):.2%}" for name in shown)])
