"""The class table of the user's labels."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks.class_table import UNCLASSIFIED, ClassTable
from pointasnl_tf.tasks.setup.survey import Survey, total_counts

# The standard classes of the LAS 1.4 specification (ASPRS).
_LAS_NAMES = {
    0: "never classified",
    1: "unclassified",
    2: "ground",
    3: "low vegetation",
    4: "medium vegetation",
    5: "high vegetation",
    6: "building",
    7: "low noise",
    9: "water",
    10: "rail",
    11: "road surface",
    13: "guard wire",
    14: "conductor wire",
    15: "transmission tower",
    16: "wire connector",
    17: "bridge deck",
    18: "high noise",
    19: "overhead structure",
    20: "ignored ground",
    21: "snow",
    22: "temporal exclusion",
}
_GROUND, _KEY_POINT, _OVERLAP = 2, 8, 12  # The last two have these meanings only in the formats before LAS 1.4.
_SLIVER_SHARE = 0.05
_MAX_UNTOUCHED_SHARE = 0.25


def class_table(
    surveys: Sequence[Survey],
    ignore_labels: Collection[int] | None = None,
    label_map: Mapping[int, int] | None = None,
    class_names: Sequence[str] | Mapping[int, str] | None = None,
    label_sets: Mapping[int, Collection[int]] | None = None,
) -> ClassTable:
    """Every id that occurs is a class, except negative ones, `label_sets` and `ignore_labels`, by default LAS's 0.

    In legacy LAS, overlap is unlabelled too and key points are ground, unless the other arguments speak of them.
    """
    is_las = any(each.has_las_classes for each in surveys)
    ignored = set(({0} if is_las else ()) if ignore_labels is None else ignore_labels)
    label_map = dict(label_map or {})
    if chained := [old for old, new in label_map.items() if label_map.get(new, new) != new]:
        raise InputError(f"`label_map` merges {chained[0]} into {label_map[chained[0]]}, which it also merges away.")
    found = total_counts(surveys)
    sets = {id_: {label_map.get(each, each) for each in members} for id_, members in (label_sets or {}).items()}
    if ignore_labels is None:
        ignored -= label_map.keys() | sets.keys()
    members = set().union(*sets.values())
    if twice := sets.keys() & {*ignored, *label_map, *label_map.values(), *members} | members & ignored:
        raise InputError(f"Id {min(twice)} is in `label_sets`, and is also given another meaning.")
    found = Counter({id_: found[id_] for id_ in found.keys() - sets.keys() | members})
    if any(each.has_legacy_classes for each in surveys) and (ignore_labels is None or len(ignore_labels)):
        unclaimed = {_KEY_POINT, _OVERLAP} & found.keys() - ignored - {*label_map, *label_map.values()}
        if isinstance(class_names, Mapping):
            unclaimed -= class_names.keys()
        elif class_names and len(class_names) == len({label_map.get(id_, id_) for id_ in found.keys() - ignored}):
            unclaimed = set()
        ignored |= unclaimed & {_OVERLAP}
        label_map |= dict.fromkeys(unclaimed & {_KEY_POINT}, label_map.get(_GROUND, _GROUND))
    merged = {label_map.get(id_, id_) for id_ in found if id_ not in ignored}
    ids = sorted(id_ for id_ in merged if id_ >= 0 and id_ not in ignored)
    if len(ids) < 2:
        raise InputError(
            f"Training needs two classes or more, but {surveys[0].label_field!r} holds only the ids "
            f"{_listed(found)}, with these unlabelled: {_listed(id_ for id_ in found if id_ < 0 or id_ in ignored)}. "
            "See `label_field`, `label_suffix` and `ignore_labels`."
        )
    names = (_LAS_NAMES if is_las else {}) | _given_names(class_names, ids)
    if ignore_labels is None and UNCLASSIFIED in ids and not is_named(UNCLASSIFIED, names.get(UNCLASSIFIED, "1")):
        _refuse_patches(surveys)
    aliases = [(old, new) for old, new in label_map.items() if old != new and new in ids and old not in ignored]
    unlabeled_id = 0 if 0 in ignored else min(0, *ids, *sets) - 1
    return ClassTable([names.get(id_, str(id_)) for id_ in ids], ids, aliases, unlabeled_id, sets.items())


def is_named(id_: int, name: str) -> bool:
    """Whether the user gave a class this name."""
    return name not in (str(id_), _LAS_NAMES.get(id_))


def class_counts(surveys: Sequence[Survey], classes: ClassTable) -> np.ndarray:
    """(clouds, classes) numbers of points. Those of a set are shared equally among its classes."""
    counts = np.zeros((len(surveys), len(classes) + len(classes.sets) + 1), np.int64)
    for row, each in zip(counts, surveys, strict=True):
        np.add.at(row, classes.indices(np.array(list(each.counts)), with_sets=True), list(each.counts.values()))
    shares = classes.allowed / classes.allowed.sum(axis=1, keepdims=True)
    return counts[:, : len(classes)] + np.ceil(counts[:, len(classes) : -1] @ shares).astype(np.int64)


def is_sliver(counts: np.ndarray) -> np.ndarray:
    """Which rows of `class_counts` are far smaller than the cloud that a typical labelled point lies in."""
    sizes = counts.sum(axis=1)
    ordered = np.sort(sizes)
    typical = ordered[np.searchsorted(np.cumsum(ordered), sizes.sum() / 2)]
    return sizes <= _SLIVER_SHARE * typical


def describe_classes(surveys: Sequence[Survey], classes: ClassTable, weights: Sequence[float] | None) -> str:
    found, counts = total_counts(surveys), class_counts(surveys, classes).sum(axis=0)
    width = max(map(len, ["class", *classes.names]))
    lines = [
        f"Labels:     {surveys[0].label_field}, in {len(surveys):,} training clouds of {found.total():,} points",
        f"            {'id':>5}  {'class':<{width}} {'points':>13} {'weight':>7}",
    ]
    for id_, name, count, weight in zip(classes.ids, classes.names, counts, weights or [1] * len(classes), strict=True):
        merged = [alias for alias, target in classes.aliases if target == id_]
        note = f"  with {_listed(merged)}" if merged else ""
        note += "" if count else "  no labelled point, so not learned from this data"
        lines.append(f"            {id_:>5}  {name:<{width}} {count:13,} {weight:7.2f}{note}")
    for id_, members in classes.sets:
        if count := found[id_]:
            lines.append(f"            {id_:>5}  any of {_listed(members)} ({count:,} points, shared among them above)")
    if ignored := [id_ for id_ in found if classes.indices(np.array([id_]), with_sets=True)[0] < 0]:
        lines.append(f"            Unlabelled: {_listed(ignored)} ({sum(found[id_] for id_ in ignored):,} points)")
    return "\n".join(lines)


def _refuse_patches(surveys: Sequence[Survey]) -> None:
    """A model that calls everything unclassified would score well on such data."""
    share = sum(each.num_untouched for each in surveys) / total_counts(surveys).total()
    if share > _MAX_UNTOUCHED_SHARE:
        name = max(surveys, key=lambda each: each.num_untouched).name
        raise InputError(
            f"Only patches seem to be labelled: on {share:.0%} of the ground, as in {name}, every point has class 1 "
            "(unclassified). Give `ignore_labels=0,1` to learn from the patches, or `ignore_labels=0` if 1 is a class."
        )


def _given_names(names: Sequence[str] | Mapping[int, str] | None, ids: list[int]) -> dict[int, str]:
    if names is None or isinstance(names, Mapping):
        return dict(names or {})
    if len(names) != len(ids):
        raise InputError(
            f"`class_names` gives {len(names)} names for the {len(ids)} classes {_listed(ids)}. "
            f"Give one for each, or pair them with ids as in {ids[0]}:name."
        )
    return dict(zip(ids, names, strict=True))


def _listed(ids: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(ids))) or "none"
