"""Which scenes of a benchmark train a model, which pick its best checkpoint, and which are scored."""

import dataclasses
import fnmatch
from collections.abc import Iterable, Mapping, Sequence

from pointasnl_tf.errors import InputError


@dataclasses.dataclass(frozen=True)
class SplitChoice:
    """Changes to a benchmark's own splits.

    A pattern matches a scene's name or one part of it, with shell wildcards: `Area_6/office_1` is matched by
    `Area_6`, by `office_1` and by `Area_6/office_[1-4]`.

    Attributes:
        test_scenes: What is scored, in place of the reported split. It is never trained on.
        val_scenes: What picks the best checkpoint. It is never trained on or scored.
        train_scenes: What is trained on, in place of the training split.
        report: "validation" or "test". If it is "test", the validation split may pick the best checkpoint.
        trainval: Train on the validation split too, and report on the test split.
    """

    test_scenes: Sequence[str] = ()
    val_scenes: Sequence[str] = ()
    train_scenes: Sequence[str] = ()
    report: str = "validation"
    trainval: bool = False

    def __post_init__(self) -> None:
        if self.report not in ("validation", "test"):
            raise InputError(f"The reported split is validation or test, not {self.report!r}.")

    def apply(self, names: Sequence[str], official: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        """The `official` splits as changed, with two more: "holdout", which picks the best model, and "reported"."""
        report = "test" if self.trainval else self.report
        named = {role: _matching(names, getattr(self, f"{role}_scenes"), role) for role in ("test", "val", "train")}
        reported = named["test"] or list(official[report])
        if both := sorted(set(named["val"]) & set(reported)):
            raise InputError(f"`val_scenes` names {both[0]}, which is to be scored, and so cannot pick the best model.")
        is_free = report == "test" and not self.trainval
        holdout = named["val"] or _without(official["validation"] if is_free else (), reported + named["train"])
        train = named["train"] or [*official["train"], *(official["validation"] if self.trainval else ())]
        train = _without(dict.fromkeys(train), named["test"] + holdout)
        splits = {split: list(scenes) for split, scenes in official.items()}
        return splits | {"train": train, "holdout": holdout, report: reported, "reported": reported}


def _matching(names: Sequence[str], patterns: Sequence[str], role: str) -> list[str]:
    matched: set[str] = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        hits = [name for name in names if fnmatch.filter([name, *name.split("/")], pattern)]
        if not hits:
            raise InputError(f"No {role} scene matches {pattern!r}. The scenes run from {names[0]} to {names[-1]}.")
        matched.update(hits)
    return [name for name in names if name in matched]


def _without(names: Iterable[str], others: Iterable[str]) -> list[str]:
    excluded = set(others)
    return [name for name in names if name not in excluded]
