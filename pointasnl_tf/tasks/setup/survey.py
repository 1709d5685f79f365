"""One pass over all clouds, to learn their labels and fields."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.clouds.formats import LAS_SUFFIXES
from pointasnl_tf.tasks.scene_checks import refuse_degrees, usable
from pointasnl_tf.training import progress_bar

MAX_CLASSES = 1000


@dataclasses.dataclass(frozen=True)
class Survey:
    """What one cloud holds."""

    name: str
    counts: Counter[int]  # Usable points of each id.
    label_field: str
    has_las_classes: bool
    fields: tuple[str, ...]
    empty_fields: tuple[str, ...]  # Those that are 0 throughout.

    @classmethod
    def of(cls, cloud: clouds.PointCloud) -> Self:
        refuse_degrees(cloud)
        ids, counts = np.unique(cloud.labels[np.isfinite(usable(cloud).xyz).all(axis=1)], return_counts=True)
        if not len(ids):
            raise ValueError(f"{cloud.name} has no point with finite coordinates.")
        if len(ids) > MAX_CLASSES:
            raise ValueError(
                f"{cloud.name} has {len(ids):,} different values in {cloud.label_field!r}, and the limit is "
                f"{MAX_CLASSES:,} classes. Name the field that holds the classes with --label_field."
            )
        is_las = cloud.path is not None and cloud.path.suffix.lower() in LAS_SUFFIXES
        return cls(
            cloud.name,
            Counter(dict(zip(ids.tolist(), counts.tolist(), strict=True))),
            str(cloud.label_field),
            is_las and cloud.label_field == "classification",
            tuple(cloud.fields),
            tuple(name for name, values in cloud.fields.items() if values.dtype.kind in "biuf" and not values.any()),
        )


def survey(data: Sequence) -> list[Survey]:
    if not len(data):
        raise ValueError("There are no clouds to learn from.")
    return [Survey.of(clouds.as_cloud(cloud)) for cloud in progress_bar(data, "reading", "cloud")]


def total_counts(surveys: Sequence[Survey]) -> Counter[int]:
    return sum((each.counts for each in surveys), Counter())
