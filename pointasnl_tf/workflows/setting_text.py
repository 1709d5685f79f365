"""A setting's value as the text of a flag, and back. A parser's error completes a sentence about the setting."""

import collections.abc
import functools
import os
import re
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, Literal

TRUTH_VALUES = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_MAX_RANGE = 65536
_LISTS = (list, tuple, set, range)


def parser(annotation: Any) -> Callable[[str], Any]:
    """For a field of this type. Of a union, the first member counts."""
    annotation = _first(annotation)
    if options := choices(annotation):
        return functools.partial(_choice, options)
    if typing.get_origin(annotation) is collections.abc.Sequence:
        item = parser(typing.get_args(annotation)[0])
        return lambda text: [item(part) for part in _items(text)]
    if annotation in (int, float):
        return functools.partial(_number, annotation)
    return parse_truth if annotation is bool else str


def choices(annotation: Any) -> tuple[str, ...]:
    annotation = _first(annotation)
    return typing.get_args(annotation) if typing.get_origin(annotation) is Literal else ()


def to_text(value: Any) -> str:
    if isinstance(value, Mapping):
        meanings = ("+".join(map(str, each)) if isinstance(each, _LISTS) else each for each in value.values())
        return ",".join(f"{key}:{each}" for key, each in zip(value, meanings, strict=True))
    if isinstance(value, _LISTS):
        return ",".join(map(str, value)) or "none"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def parse_truth(text: str) -> bool:
    if text.lower() not in TRUTH_VALUES:
        raise ValueError(f"is true or false, not {text!r}")
    return TRUTH_VALUES[text.lower()]


def parse_ids(text: str) -> list[int]:
    """Class ids, and ranges such as 13-17."""
    ids: list[int] = []
    for part in _items(text):
        if not (match := re.fullmatch(r"(-?\d{1,18})(?:-(\d{1,18}))?", part)):
            raise ValueError(f"takes class ids, which are whole numbers or ranges as in 13-17, not {part!r}")
        first, last = int(match[1]), int(match[2] or match[1])
        if not 0 <= last - first < _MAX_RANGE:
            raise ValueError(f"has the range {part}, which must rise, by less than {_MAX_RANGE:,}")
        ids += range(first, last + 1)
    return ids


def parse_label_map(text: str) -> dict[int, int]:
    return {old: _number(int, new) for old, new in _pairs(text).items()}


def parse_label_sets(text: str) -> dict[int, list[int]]:
    return {id_: parse_ids(members.replace("+", ",")) for id_, members in _pairs(text).items()}


def parse_class_names(text: str) -> list[str] | dict[int, str]:
    names = _items(text)
    return _pairs(text) if names and all(re.match(r"\d+:", name) for name in names) else names


def _pairs(text: str) -> dict[int, str]:
    pairs: dict[int, str] = {}
    for part in _items(text):
        ids, colon, meaning = part.partition(":")
        if not colon or pairs.keys() & parse_ids(ids):
            raise ValueError(f"takes one pair for each id, as in 3:5,4:5 or 3-4:5, and {part!r} does not fit")
        pairs |= dict.fromkeys(parse_ids(ids), meaning)
    return pairs


def _items(text: str) -> list[str]:
    return [] if text in ("", "none") else [part.strip() for part in text.split(",")]


def _number(kind: type, text: str) -> Any:
    try:
        return kind(text)
    except ValueError:
        raise ValueError(f"takes {'whole ' if kind is int else ''}numbers, not {text!r}") from None


def _choice(options: tuple[str, ...], text: str) -> str:
    if text not in options:
        raise ValueError(f"is one of {', '.join(options)}, not {text!r}")
    return text


def _first(annotation: Any) -> Any:
    is_union = isinstance(annotation, types.UnionType)
    return typing.get_args(annotation)[0] if is_union else annotation
