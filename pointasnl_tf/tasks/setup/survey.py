"""One pass over all clouds, to learn their labels, fields and units."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.clouds.spacing import even_rows
from pointasnl_tf.clouds.units import Unit
from pointasnl_tf.errors import InputError, NoPointsError
from pointasnl_tf.tasks.class_table import UNCLASSIFIED
from pointasnl_tf.tasks.scene_checks import refuse_degrees, usable
from pointasnl_tf.tasks.setup.patches import untouched_share
from pointasnl_tf.training import progress_bar
from pointasnl_tf.training.checksums import positions_checksum

MAX_CLASSES = 1000


@dataclasses.dataclass(frozen=True)
class Survey:
    """What one cloud holds."""

    name: str
    checksum: str
    unit: Unit | None
    counts: Counter[int]  # Usable points of each id. A very dense spot counts as if it were like the rest.
    num_untouched: int  # About so many of them lie where a LAS file has not been classified at all.
    label_field: str
    has_las_classes: bool
    has_legacy_classes: bool  # Of the point formats before LAS 1.4.
    fields: tuple[str, ...]
    empty_fields: tuple[str, ...]  # Those that are 0 throughout.

    @classmethod
    def of(cls, cloud: clouds.PointCloud) -> Self:
        refuse_degrees(cloud)
        labels, xyz = cloud.true_labels, usable(cloud).xyz
        ids, counts = np.unique(labels[is_even := even_rows(xyz)], return_counts=True)
        if not len(ids):
            raise NoPointsError(f"{cloud.name} has no point with finite coordinates.")
        if len(ids) > MAX_CLASSES:
            raise InputError(
                f"{cloud.name} has {len(ids):,} different values in {cloud.label_field!r}, and the limit is "
                f"{MAX_CLASSES:,} classes. Name the field that holds the classes with `label_field`."
            )
        is_las = cloud.has_las_classes and cloud.label_field == "classification"
        may_be_untouched = is_las and counts[ids == UNCLASSIFIED].sum() > counts.sum() / 4
        return cls(
            cloud.name,
            positions_checksum(cloud),
            cloud.unit,
            Counter(dict(zip(ids.tolist(), counts.tolist(), strict=True))),
            round(untouched_share(xyz[is_even], labels[is_even]) * counts.sum()) if may_be_untouched else 0,
            str(cloud.label_field),
            is_las,
            is_las and "scan_angle_rank" in cloud,
            tuple(cloud.fields),
            tuple(name for name, values in cloud.fields.items() if values.dtype.kind in "biuf" and not values.any()),
        )


@dataclasses.dataclass(frozen=True)
class Surveyed(Sequence):
    """Clouds with their surveys."""

    clouds: Sequence
    surveys: Sequence[Survey]

    @classmethod
    def of(cls, data: Sequence) -> Surveyed:
        if not len(data):
            raise InputError("There are no clouds to learn from.")
        if isinstance(data, Surveyed):
            return data
        return cls(data, [Survey.of(clouds.as_cloud(cloud)) for cloud in progress_bar(data, "reading", "cloud")])

    def __len__(self) -> int:
        return len(self.clouds)

    def __getitem__(self, index: Any) -> Any:
        return self.clouds[index]

    @property
    def unit(self) -> Unit | None:
        """The unit, if all clouds that state one agree, and it means the same anywhere."""
        stated = [each.unit for each in self.surveys if each.unit]
        return stated[0] if stated and not stated[0].crs and all(map(stated[0].is_like, stated)) else None


def common_label_field(surveys: Sequence[Survey]) -> str:
    """Ids from different fields may mean different things, such as classes and the numbers of trees."""
    first = surveys[0]
    if other := next((each for each in surveys if each.label_field != first.label_field), None):
        raise InputError(
            f"{first.name} has its labels in {first.label_field!r}, and {other.name} in {other.label_field!r}. "
            "Name one field for all with `label_field`."
        )
    return first.label_field


def total_counts(surveys: Iterable[Survey]) -> Counter[int]:
    return sum((each.counts for each in surveys), Counter())
