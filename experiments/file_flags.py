"""Flags that say how to read the user's own files and their labels."""

from typing import Any

from pointasnl_tf.clouds.units import METERS_PER_UNIT
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.tasks.files.layout import READING_OPTIONS


def define(flags: Flags) -> None:
    default = "" if flags.command == "train" else " Default: as in training."
    flags.define(str, "label_field", None, "The field that holds the labels." + (default or " Default: found by name."))
    flags.define(str, "label_suffix", None, f"How the names of companion label files end, as in _label.npy.{default}")
    flags.define(list, "columns", None, f"Names for unnamed columns, as in x,y,z,_,red,green,blue,label.{default}")
    flags.define(
        (*METERS_PER_UNIT, "deg"), "unit", None, "The unit of the coordinates, in place of what a file states."
    )
    flags.define(list, "label_map", None, "Classes to merge or renumber, as in 3:5,4:5.")
    if flags.command != "train":
        flags.define(bool, "context", True, "Let points near a border see the adjoining tiles of the folder.")


def reading(flags: Flags) -> dict[str, Any]:
    return flags.given(*READING_OPTIONS)


def ids(flags: Flags, name: str) -> list[int] | None:
    """The class ids of a flag, of which `none` is the empty list."""
    if (values := getattr(flags, name)) is None:
        return None
    return [] if values == ["none"] else [_id(name, value) for value in values]


def label_map(flags: Flags) -> dict[int, int] | None:
    if flags.label_map is None:
        return None
    return {old: _id("label_map", new) for old, new in _pairs("label_map", flags.label_map).items()}


def class_names(flags: Flags) -> list[str] | dict[int, str] | None:
    names = flags.class_names
    if names and all(name.partition(":")[0].isdecimal() and ":" in name for name in names):
        return _pairs("class_names", names)
    return names


def _pairs(name: str, values: list[str]) -> dict[int, str]:
    pairs = {}
    for value in values:
        key, colon, meaning = value.partition(":")
        if not colon or _id(name, key) in pairs:
            raise ValueError(f"--{name} takes one pair for each id, as in 3:5,4:5, and {value!r} does not fit.")
        pairs[_id(name, key)] = meaning
    return pairs


def _id(name: str, value: str) -> int:
    try:
        return int(value)
    except ValueError:
        raise ValueError(f"--{name} takes class ids, which are whole numbers, not {value!r}.") from None
