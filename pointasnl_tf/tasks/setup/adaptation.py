"""Adapting a model for many surveys to the user's labels, so that it keeps the classes which they do not show."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.clouds.spacing import point_spacing
from pointasnl_tf.clouds.units import METER
from pointasnl_tf.tasks.class_table import UNCLASSIFIED, ClassTable
from pointasnl_tf.tasks.pretrained import Pretrained
from pointasnl_tf.tasks.scene_checks import usable
from pointasnl_tf.tasks.setup.classes import is_named
from pointasnl_tf.tasks.setup.survey import Surveyed, total_counts
from pointasnl_tf.training import class_weights

ADAPTING_CROP = 4096
REPLAY_PERIOD = 4  # One training crop in so many is rehearsal.
NEW_CLASS_RATE = 1e-3  # At the recipe's own rate, a short run cannot tell a new class from the one it starts as.
DIVIDED = 2**40  # Added to the id of a known class, it gives that of the set of its parts. No file has such ids.
_COMPARED_CLOUDS, _COMPARED_POINTS = 8, 100_000
_COMMON_SHARE = 0.02
_PLOTS_TO_A_CLASS, _PLOT_SIDE = 6, 40.0  # In metres.


def is_adapting(pretrained: Pretrained | None, *view_settings: Any) -> bool:
    """With other cells or features, a model for many surveys is only a source of first weights, like any other."""
    return bool(pretrained and pretrained.is_for_many_surveys) and all(each is None for each in view_settings)


@dataclasses.dataclass(frozen=True)
class Adaptation:
    """What the adapted model takes from the user's data.

    Attributes:
        origins: For each class's name, that of the known class whose output it starts from.
        spacing: The metres between the user's points.
        replayed_ids: The known classes that the user's labels do not contradict.
    """

    classes: ClassTable
    origins: Mapping[str, str]
    spacing: float
    replayed_ids: list[int]

    @classmethod
    def of(cls, task: Any, data: Surveyed, own: ClassTable) -> Self:
        """The user's `own` classes, and those of the `task` too if their ids mean the same.

        A new class starts from the one that the task takes most of its points for.
        """
        known, spacings = task.classes, []
        confusion = np.zeros((len(own), len(known)), np.int64)
        for number in range(0, len(data), math.ceil(len(data) / _COMPARED_CLOUDS)):
            cloud = usable(clouds.as_cloud(data[number]), data.unit)
            cloud = cloud.select(np.flatnonzero(np.isfinite(cloud.xyz).all(axis=1)))
            confusion += _confusion(task, _plots(cloud, own), own)
            spacings.append(point_spacing(cloud.xyz))
        origin_ids = {id_: known.ids[row.argmax()] for id_, row in zip(own.ids, confusion, strict=True) if row.any()}
        classes, replayed_ids = own, []
        if _ids_agree(own, known, confusion, is_las=any(each.has_las_classes for each in data.surveys)):
            classes = _joined(own, known, found=set(total_counts(data.surveys)))
            origin_ids |= {id_: id_ for id_ in known.ids}
            parts = _parts(classes, known, origin_ids)
            replayed_ids = sorted(parts.keys() - _contradicted(own, known, confusion, parts))
            sets = [(DIVIDED + id_, parts[id_]) for id_ in replayed_ids if len(parts[id_]) > 1]
            classes = dataclasses.replace(classes, sets=(*classes.sets, *sets))
        known_names = dict(zip(known.ids, known.names, strict=True))
        named = zip(classes.names, classes.ids, strict=True)
        origins = {name: known_names[origin_ids[id_]] for name, id_ in named if id_ in origin_ids}
        return cls(classes, origins, float(f"{np.median(spacings):.3g}"), replayed_ids)

    def class_weights(self, counts: np.ndarray) -> list[float]:
        """The known classes are in balance already. Only the parts that one is divided into are weighed anew.

        A class that only the rehearsal shows makes up for the crops that lack it.
        """
        origins = np.array([self.origins.get(name, name) for name in self.classes.names])
        weights = np.where(np.isin(self.classes.ids, self.replayed_ids) & (counts == 0), float(REPLAY_PERIOD), 1.0)
        for origin in set(origins):
            if (is_part := (origins == origin) & (counts > 0)).any():
                weights[is_part] = class_weights(counts[is_part])
        return weights.tolist()


def _plots(cloud: clouds.PointCloud, own: ClassTable) -> clouds.PointCloud:
    """A few squares around points of each class, so that a large cloud takes no longer than a small one."""
    random, indices = np.random.default_rng(0), own.indices(cloud.labels)
    squares = (cloud.xyz[:, :2] // _PLOT_SIDE) @ (2**26, 1)
    chosen = [random.choice(squares[indices == index], _PLOTS_TO_A_CLASS) for index in np.unique(indices[indices >= 0])]
    return cloud.select(random.permutation(np.flatnonzero(np.isin(squares, chosen)))[:_COMPARED_POINTS])


def _confusion(task: Any, cloud: clouds.PointCloud, own: ClassTable) -> np.ndarray:
    """(own classes, the task's) numbers of points."""
    confusion = np.zeros((len(own), len(task.classes)), np.int64)
    if len(cloud):
        cloud.unit, cloud.up = METER, "z"  # Those of the whole cloud are checked when it is laid out.
        truth, answers = own.indices(cloud.labels), task.labeling(cloud).indices
        is_compared = (truth >= 0) & (answers >= 0)
        np.add.at(confusion, (truth[is_compared], answers[is_compared]), 1)
    return confusion


def _ids_agree(own: ClassTable, known: ClassTable, confusion: np.ndarray, is_las: bool) -> bool:
    """In a LAS file the ids are standard unless the answers contradict them. In another, two classes must show it."""
    shared = sorted({*own.ids} & {*known.ids} - {UNCLASSIFIED})
    rows = confusion[[own.ids.index(id_) for id_ in shared]]
    num_right = sum(row[known.ids.index(id_)] for row, id_ in zip(rows, shared, strict=True))
    return (is_las or len(shared) >= 2) and num_right >= rows.sum() / 2


def _parts(classes: ClassTable, known: ClassTable, origin_ids: Mapping[int, int]) -> dict[int, tuple[int, ...]]:
    """For each known class that is kept, itself and the classes that this or an earlier adaptation took out of it."""
    earlier = dict(known.sets)
    return {
        id_: tuple(
            part for part in classes.ids if origin_ids.get(part) == id_ or part in earlier.get(DIVIDED + id_, ())
        )
        for id_ in {*classes.ids} & {*known.ids}
    }


def _contradicted(
    own: ClassTable, known: ClassTable, confusion: np.ndarray, parts: Mapping[int, tuple[int, ...]]
) -> set[int]:
    """The known classes whose many answers are mostly labelled otherwise, as in a survey that marks only the ground.

    If the model finds most of the user's own examples of a class, the two mean the same, and it merely errs.
    """
    is_same = np.column_stack([np.isin(own.ids, parts.get(id_, ())) for id_ in known.ids])
    totals = confusion.sum(axis=0)
    num_right, num_examples = (confusion * is_same).sum(axis=0), confusion.sum(axis=1) @ is_same
    is_found = num_right > num_examples / 2
    is_contradicted = (totals > _COMMON_SHARE * totals.sum()) & (num_right < totals / 2) & ~is_found
    return set(np.array(known.ids)[is_contradicted].tolist())


def _joined(own: ClassTable, known: ClassTable, found: set[int]) -> ClassTable:
    """What the user says of an id holds. A known class whose id they leave unlabelled is still predicted."""
    own_names = dict(zip(own.ids, own.names, strict=True))
    given = {id_: name for id_, name in own_names.items() if is_named(id_, name)}
    taken = {*dict(own.aliases), *dict(own.sets), own.unlabeled_id}
    kept = {id_: name for id_, name in zip(known.ids, known.names, strict=True) if id_ not in taken}
    sets = {
        id_: members
        for id_, members in known.sets
        if id_ in own_names.keys() - {*given, *dict(own.aliases).values()} and kept.keys() >= set(members)
    }
    names = {id_: name for id_, name in sorted((own_names | kept | given).items()) if id_ not in sets}
    aliases = [pair for pair in known.aliases if pair[0] not in found | taken | names.keys() and pair[1] in names]
    ignored = kept.keys() & found - own_names.keys()
    return ClassTable(
        names.values(), names, [*own.aliases, *aliases], own.unlabeled_id, [*own.sets, *sets.items()], ignored
    )
