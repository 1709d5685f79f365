"""The link between a network's outputs and the user's classes."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from pointasnl_tf.errors import InputError

UNCLASSIFIED, LOW_NOISE, HIGH_NOISE = 1, 7, 18  # In LAS.


@dataclasses.dataclass(frozen=True, init=False)
class ClassTable:
    """The classes of a task, in the order of the network's outputs. A position in it is a class *index*.

    Attributes:
        names: What each class is called.
        ids: The user's number for each class, which predictions use. By default 0, 1, ...
        aliases: Pairs (another id, the id of the class that it counts as). Any id beyond these is ignored.
        unlabeled_id: The answer where there is none, as for a NaN row. It is no class's id; by default -1.
        sets: Pairs (another id, the ids of the classes that it allows), for labels such as "anything but ground".
        ignored: The ids of classes that are predicted, but that mean "unlabelled" in the training files.
    """

    names: tuple[str, ...]
    ids: tuple[int, ...]
    aliases: tuple[tuple[int, int], ...]
    unlabeled_id: int
    sets: tuple[tuple[int, tuple[int, ...]], ...]
    ignored: tuple[int, ...]

    def __init__(
        self,
        names: Iterable[str],
        ids: Iterable[int] | None = None,
        aliases: Iterable[tuple[int, int]] = (),
        unlabeled_id: int | None = None,
        sets: Iterable[tuple[int, Iterable[int]]] = (),
        ignored: Iterable[int] = (),
    ) -> None:
        names = tuple(map(str, names))
        ids = tuple(map(int, range(len(names)) if ids is None else ids))
        aliases = tuple((int(alias), int(target)) for alias, target in aliases)
        if not names or len(set(ids)) != len(ids) or len(ids) != len(names):
            raise InputError(f"Each class needs a name and an id of its own, but got names {names} and ids {ids}.")
        for alias, target in aliases:
            if alias in ids or target not in ids:
                raise InputError(f"Id {alias} cannot count as id {target} when the classes have the ids {ids}.")
        unlabeled_id = min(0, *ids) - 1 if unlabeled_id is None else int(unlabeled_id)
        if unlabeled_id in ids:
            raise InputError(f"unlabeled_id {unlabeled_id} is the id of a class.")
        sets = tuple((int(id_), tuple(sorted(set(map(int, members))))) for id_, members in sets)
        for id_, members in sets:
            if id_ in (*ids, *dict(aliases), unlabeled_id) or not members or not set(members) <= set(ids):
                raise InputError(f"Id {id_} cannot allow the ids {members} when the classes have the ids {ids}.")
        vars(self).update(names=names, ids=ids, aliases=aliases, unlabeled_id=unlabeled_id, sets=sets)
        vars(self).update(ignored=tuple(sorted(map(int, ignored))))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def low_noise_index(self) -> int | None:
        """The index of LAS's class for points under the ground, if this table has it."""
        classes = enumerate(zip(self.ids, self.names, strict=True))
        return next((index for index, (id_, name) in classes if id_ == LOW_NOISE and "noise" in name.lower()), None)

    @property
    def allowed(self) -> np.ndarray:
        """(sets, classes): which classes each set allows."""
        return np.array([np.isin(self.ids, members) for _, members in self.sets], bool).reshape(-1, len(self))

    def indices(self, ids: np.ndarray, with_sets: bool = False) -> np.ndarray:
        """The int32 class index of each of the user's ids, and -1 for any other. Sets count on after the classes."""
        index_of = {id_: index for index, id_ in enumerate([*self.ids, *(dict(self.sets) if with_sets else ())])}
        index_of |= {alias: index_of[target] for alias, target in self.aliases} | dict.fromkeys(self.ignored, -1)
        known, indices = np.array(sorted(index_of.items())).T
        position = np.searchsorted(known[:-1], ids)
        return np.where(known[position] == ids, indices.astype(np.int32)[position], np.int32(-1))

    def ids_at(self, indices: np.ndarray, dtype: type[np.integer] = np.int64) -> np.ndarray:
        """The user's id for each class index, and `unlabeled_id` for -1."""
        return np.array([*self.ids, self.unlabeled_id], dtype)[indices]
