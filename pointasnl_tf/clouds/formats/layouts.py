"""Names for the columns of a table that has none."""

from collections.abc import Callable, Sequence

import numpy as np

from pointasnl_tf.clouds.fields import expand_names, first_text
from pointasnl_tf.errors import InputError

_MAX_CLASSES = 64
_SAMPLE_ROWS = 50_000

# What may follow x, y and z. A table is read without `columns` only if its values fit exactly one of these.
_LAYOUTS = [
    (*measured, *label)
    for measured in (
        (),
        ("intensity",),
        ("color",),
        ("normal",),
        ("intensity", "color"),
        ("color", "intensity"),
        ("intensity", "normal"),
        ("normal", "intensity"),
        ("color", "normal"),
        ("normal", "color"),
    )
    for label in ((), ("label",))
]


def name_columns(values: Sequence[np.ndarray], columns: Sequence[str] | None) -> dict[str, np.ndarray]:
    """Names them by `columns`, in which `_` is one of no interest and `label` may be absent, or else by value."""
    names = list(expand_names(columns) if columns else _guess(values))
    if len(names) == len(values) + 1 and "label" in names:
        names.remove("label")
    if len(names) != len(values):
        raise InputError(f"it has {len(values)} columns, but `columns` names {len(names)}: {','.join(names)}")
    names = [f"column_{index + 1}" if name in ("_", "") else name for index, name in enumerate(names)]
    if len(set(names)) < len(names):
        raise InputError(f"`columns` gives one name to two columns: {','.join(names)}")
    return dict(zip(names, values, strict=True))


def _guess(values: Sequence[np.ndarray]) -> tuple[str, ...]:
    if len(values) < 3:
        raise InputError(f"it has {len(values)} of the 3 columns of a cloud; if these are labels, give `label_suffix`")
    for number, column in enumerate(values, start=1):
        if column.dtype == object:
            raise InputError(f"column {number} holds {first_text(column)}; if it should hold text, give `columns`")
    fitting = []
    if not _starts_with_row_numbers(values):
        rows = np.random.default_rng(0).integers(len(values[0]), size=_SAMPLE_ROWS)
        sample = np.column_stack([column[rows] if len(column) > _SAMPLE_ROWS else column for column in values])
        sample = sample[np.isfinite(sample).all(axis=1), 3:].astype(np.float64)
        fitting = [layout for layout in _LAYOUTS if _fits(layout, sample)]
    if len(fitting) == 1:
        return ("x", "y", "z", *expand_names(fitting[0]))
    examples = [expand_names(layout) for layout in fitting] or [("_",) * (len(values) - 3)]
    flags = " or ".join(f"`columns={','.join(('x', 'y', 'z', *example))}`" for example in examples)
    raise InputError(f"its {len(values)} columns have no names, and their meaning is unclear. Name them, as in {flags}")


def _starts_with_row_numbers(values: Sequence[np.ndarray]) -> bool:
    """Surveyors and spreadsheets put a point number before the coordinates."""
    first, second = (column[:_SAMPLE_ROWS].astype(np.float64) for column in values[:2])
    if len(values) < 4 or len(first) < 3 or not _whole(first):
        return False
    return not _whole(second) or len(np.unique(first)) == len(first)


def _fits(layout: tuple[str, ...], sample: np.ndarray) -> bool:
    if len(expand_names(layout)) != sample.shape[1]:
        return False
    parts = np.split(sample, np.cumsum([len(expand_names([name])) for name in layout]), axis=1)
    return all(_TESTS[name](part) for name, part in zip(layout, parts, strict=False))


def _whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _is_label(values: np.ndarray) -> bool:
    return _whole(values) and len(np.unique(values)) <= min(_MAX_CLASSES, max(len(values) // 2, 1))


def _is_normal(values: np.ndarray) -> bool:
    lengths = np.linalg.norm(values, axis=1)
    return bool(lengths.any() and (np.abs(lengths[lengths > 0] - 1) < 0.02).mean() > 0.95)


def _is_color(values: np.ndarray) -> bool:
    shades = [count for channel in values.T if (count := len(np.unique(channel))) > 1] or [1]
    in_range = values.min(initial=0) >= 0 and values.max(initial=0) <= (65535 if _whole(values) else 1)
    return bool(in_range) and max(shades) <= 3 * min(shades) and not _is_normal(values)


_TESTS: dict[str, Callable[[np.ndarray], bool]] = {
    "label": _is_label,
    "intensity": lambda values: not _is_label(values),
    "normal": _is_normal,
    "color": _is_color,
}
