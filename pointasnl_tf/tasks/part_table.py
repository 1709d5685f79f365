"""Which parts belong to which category of shapes."""

import dataclasses
import numbers
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks.class_table import ClassTable

Category = str | int  # A name in any case, or a position in the table.


@dataclasses.dataclass(frozen=True)
class PartTable:
    """The categories' names, and the class indices of each one's parts. Categories may share parts."""

    names: tuple[str, ...]
    indices: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, part_ids: Mapping[str, Sequence[int]], classes: ClassTable) -> Self:
        if not part_ids or len({name.casefold() for name in part_ids}) < len(part_ids):
            raise InputError(f"There must be categories, whose names differ in more than case, not {list(part_ids)}.")
        for name, ids in part_ids.items():
            if not ids or not set(ids) <= set(classes.ids):
                raise InputError(f"The category {name!r} needs some of the classes' ids as parts, not {list(ids)}.")
        return cls(tuple(part_ids), tuple(tuple(map(classes.ids.index, ids)) for ids in part_ids.values()))

    def __len__(self) -> int:
        return len(self.names)

    def number(self, category: Category) -> int:
        """A category's position."""
        if isinstance(category, numbers.Integral) and 0 <= int(category) < len(self):
            return int(category)
        if isinstance(category, str) and category.casefold() in (names := [name.casefold() for name in self.names]):
            return names.index(category.casefold())
        raise InputError(f"There is no category {category!r}. There are: {', '.join(self.names)}.")

    def mask(self, num_classes: int) -> np.ndarray:
        """(categories, classes), true for a category's own parts."""
        return np.array([np.isin(np.arange(num_classes), indices) for indices in self.indices])
