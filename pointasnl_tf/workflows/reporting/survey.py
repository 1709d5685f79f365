"""The report on all tiles of a job: which classes they hold, and where to look first."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pointasnl_tf.tasks import ClassTable
from pointasnl_tf.workflows.reporting.maps import write_maps
from pointasnl_tf.workflows.reporting.raster import Mosaic, Raster
from pointasnl_tf.workflows.reporting.summary import DOUBTFUL, Summary
from pointasnl_tf.workflows.reporting.tables import write_table

_NUM_WORST = 5
_MAP_SIDE = 1000
_BOUNDS = ("x_min", "y_min", "x_max", "y_max")


class SurveyReport:
    """The worst tiles are those of the lowest accuracy if they were scored, and otherwise of the lowest confidence.

    Args:
        bounds: (tiles, 2, 2), of those that the survey's map shows. Without any there is no such map.
    """

    def __init__(self, classes: ClassTable, bounds: Sequence[np.ndarray] = ()) -> None:
        self.names = {classes.unlabeled_id: "no answer"} | dict(zip(classes.ids, classes.names, strict=True))
        self.summaries: dict[str, Summary] = {}
        self.failures: dict[str, str] = {}
        self._rasters: dict[str, Raster] = {}  # Of the worst tiles so far.
        self._mosaic = None
        if len(bounds):
            lows, highs = np.transpose(bounds, (1, 0, 2))
            self._mosaic = Mosaic(np.array([lows.min(axis=0), highs.max(axis=0)]), _MAP_SIDE)

    def add(self, name: str, summary: Summary, raster: Raster | None = None, is_on_map: bool = False) -> None:
        self.summaries[name] = summary
        if raster:
            if self._mosaic and is_on_map:
                self._mosaic.add(raster)
            self._rasters[name] = raster
            self._rasters = {name: self._rasters[name] for name in self._worst(self._rasters)}

    def shares(self) -> str:
        counts = self._counts()
        width = max(len(self.names.get(id_, "")) for id_ in counts)
        rows = (
            f"{id_:>5}  {self.names.get(id_, ''):<{width}} {count:15,} {count / counts.total():7.1%}"
            for id_, count in sorted(counts.items())
        )
        return "\n".join([f"{'id':>5}  {'class':<{width}} {'points':>15} {'share':>7}", *rows])

    def worst(self) -> str:
        """A line for each of the worst tiles."""
        lines = []
        for number, name in enumerate(self._worst(self.summaries), 1):
            summary = self.summaries[name]
            scores = [f"{score} {summary.scores[score]:.1%}" for score in ("accuracy", "mean_iou") if summary.scores]
            doubt = (
                f"confidence {summary.confidence:.1%}, and below {DOUBTFUL:.0%} at {summary.doubtful:.1%} of its points"
            )
            lines.append(f"{number:>5}  {name}: {', '.join([*scores, doubt])}")
        return "\n".join(lines)

    def write(self, folder: Path) -> None:
        """Writes tiles.csv, survey.png, and worst_1.png and so on."""
        write_table(folder / "tiles.csv", self._rows())
        worst = self._worst(self._rasters)
        if self._mosaic and len(self.summaries) > 1:
            title = f"{len(self.summaries):,} tiles. The {len(worst)} worst are outlined."
            marked = [self.summaries[name].bounds for name in worst]
            write_maps(folder / "survey.png", self._mosaic.raster(), title, self.names, marked)
        for number, name in itertools.zip_longest(range(1, _NUM_WORST + 1), worst):
            if name is None:
                (folder / f"worst_{number}.png").unlink(missing_ok=True)  # Of an earlier report.
            else:
                write_maps(folder / f"worst_{number}.png", self._rasters[name], name, self.names)

    def _worst(self, names: dict, count: int | None = None) -> list[str]:
        def quality(name: str) -> tuple[float, str]:
            summary = self.summaries[name]
            return summary.scores.get("accuracy", summary.confidence or 1.0), name

        return heapq.nsmallest(count or _NUM_WORST, names, key=quality)

    def _counts(self) -> Counter[int]:
        counts = Counter[int]()
        for summary in self.summaries.values():
            counts.update(dict(summary.counts))
        return counts

    def _rows(self) -> Iterator[list]:
        """The worst first, and the failures last."""
        ids = sorted(self._counts())
        scores = list(dict.fromkeys(name for summary in self.summaries.values() for name in summary.scores))
        shares = [f"share of {id_} {self.names.get(id_, '')}".strip() for id_ in ids]
        header = ["file", "points", *scores, "confidence", "doubtful", *shares, *_BOUNDS, "error"]
        yield header
        for name in self._worst(self.summaries, len(self.summaries)):
            summary = self.summaries[name]
            values = [*map(summary.scores.get, scores), summary.confidence, summary.doubtful]
            values += [dict(summary.counts).get(id_, 0) / summary.num_points for id_ in ids]
            rounded = [None if value is None else round(value, 4) for value in values]
            yield [name, summary.num_points, *rounded, *(float(f"{value:.10g}") for value in summary.bounds), ""]
        for name, error in sorted(self.failures.items()):
            yield [name, *[""] * (len(header) - 2), error]
