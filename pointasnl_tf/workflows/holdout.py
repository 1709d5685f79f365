"""Holding out validation data: whole files, or an area of the only one."""

import math
from collections.abc import Sequence

import numpy as np

from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.setup.classes import class_counts, is_sliver
from pointasnl_tf.tasks.setup.scale import nearest_first
from pointasnl_tf.tasks.setup.survey import Survey, Surveyed

DEFAULT_SHARE = 0.15
_NUM_PATCHES = 8


def choose_files(counts: np.ndarray, share: float) -> list[int]:
    """Rows of (files, classes) counts whose classes are most like those of the whole. Training keeps every class."""
    held: list[int] = []
    counts = np.where(is_sliver(counts)[:, None], 0, counts)  # Slivers are trained on, and otherwise do not count.
    taken, totals, is_whole = np.zeros(counts.shape[1]), counts.sum(axis=0), counts.any(axis=1)
    for _ in range(max(round(share * is_whole.sum()), 1)):
        costs = np.where(is_whole, _costs(taken + counts, totals, share), np.inf)
        costs[held] = np.inf
        if np.isinf(costs.min()):
            break
        held.append(int(costs.argmin()))
        taken += counts[held[-1]]
    return sorted(held)


def choose_shapes(names: list[str], share: float) -> list[int]:
    """That share of each class, evenly over its files, and never all."""
    held = []
    for name in dict.fromkeys(names):
        rows = [row for row, each in enumerate(names) if each == name]
        count = min(round(share * len(rows)), len(rows) - 1)
        held += [rows[(2 * step + 1) * len(rows) // (2 * count)] for step in range(count)]
    return sorted(held)


def cut_area(data: Surveyed, classes: ClassTable, share: float) -> tuple[Surveyed, Surveyed, str]:
    """Cuts a strip off the cloud with the most labels. Returns what is left of the data, the strip, and its place."""
    index = int(class_counts(data.surveys, classes).sum(axis=1).argmax())
    cloud = data[index]
    if (found := _choose_strip(cloud, classes, share)) is None:
        return data, Surveyed([], []), "none, since every file and area that was tried holds all of some class"
    is_held, place = found
    rest, surveys = cloud.select(~is_held), list(data.surveys)
    surveys[index] = Survey.of(rest)
    train = Surveyed([rest if number == index else data[number] for number in range(len(data))], surveys)
    return train, Surveyed.of([cloud.select(is_held)]), f"the part of {cloud.name} where {place}"


def patches(data: Sequence[PointCloud], classes: ClassTable, num_points: int) -> list[PointCloud]:
    """The middle of each of a few clouds, so that validating takes the same time however large they are."""
    data = data[:: math.ceil(len(data) / _NUM_PATCHES)]
    return [
        cloud.select(
            np.sort(nearest_first(cloud.upright().xyz, classes.indices(cloud.labels) >= 0)[: num_points // len(data)])
        )
        for cloud in data
    ]


def _choose_strip(cloud: PointCloud, classes: ClassTable, share: float) -> tuple[np.ndarray, str] | None:
    """The mask of a strip along one side that holds `share` of the labelled points, and where it lies."""
    indices = np.where(np.isfinite(cloud.xyz).all(axis=1), classes.indices(cloud.labels), -1)
    labeled = indices >= 0
    strips: dict[str, np.ndarray] = {}
    for axis in "xyz".replace((cloud.up or "z")[-1], ""):
        values = cloud.xyz[:, "xyz".index(axis)]
        low, high = np.quantile(values[labeled], [share, 1 - share])
        strips |= {f"{axis} < {low:.10g}": values < low, f"{axis} > {high:.10g}": values > high}
    counts = np.array([np.bincount(indices[labeled & strip], minlength=len(classes)) for strip in strips.values()])
    costs = _costs(counts, np.bincount(indices[labeled], minlength=len(classes)), share)
    place = list(strips)[costs.argmin()]
    return None if np.isinf(costs.min()) else (strips[place], place)


def _costs(counts: np.ndarray, totals: np.ndarray, share: float) -> np.ndarray:
    """How far each row is from holding `share` of every class, and infinite if it holds nothing or a whole class."""
    shares = counts[:, totals > 0] / totals[totals > 0]
    costs = np.abs(np.sqrt(shares) - np.sqrt(share)).sum(axis=1)
    return np.where((shares == 1).any(axis=1) | ~shares.any(axis=1), np.inf, costs)
