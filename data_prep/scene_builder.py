"""What the builders of scene benchmarks share."""

import abc
import dataclasses
import functools
import logging
import operator
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.clouds.units import METER
from pointasnl_tf.data_prep.builder import Builder
from pointasnl_tf.data_prep.prepared import Prepared
from pointasnl_tf.data_prep.scene_splits import SplitChoice
from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines import Blocks, GridCrops
from pointasnl_tf.tasks import ClassTable
from pointasnl_tf.training import Scores

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class SceneDefaults:
    """How a benchmark's scenes are cropped and shown to a network. These suit rooms with colour."""

    feature_setting: str = "with_rgb"  # The setting that switches the `features` on.
    features: tuple[str, ...] = clouds.COLOR
    feature_mean: float = 0.5
    feature_scale: float = 4.0
    frame: str | None = None  # If it does not depend on the cropping.
    blocks: Blocks = Blocks(min_occupancy=0.02)  # noqa: RUF009 (it is frozen)
    original_grid: GridCrops = GridCrops(0.04, center_noise=0.35)  # noqa: RUF009
    grid_repulsion_radius: float | None = None  # In place of the network's own.


class SceneBuilder(Builder):
    """Examples are `PointCloud`s in metres, with the benchmark's own ids as `label` unless they are test scenes.

    Records are kept by area or sequence, so that every choice of splits shares them. `load` takes "train",
    "validation", "test", "holdout" and "reported".

    Args:
        test_area: The areas or sequences to score, by number.
        choice: The arguments of `SplitChoice`.
    """

    TASK = "scenes"
    DEFAULTS = SceneDefaults()
    classes: ClassTable
    FULL_SIZE: ClassVar[int]  # Scenes in the whole download.
    REPORTED: ClassVar[str] = "validation"  # The split that papers score on.
    AREA_NAME: ClassVar[str] = ""  # Formats a number as the first part of its scenes' names.

    def __init__(
        self,
        source: str | os.PathLike,
        prepared_dir: str | os.PathLike | None = None,
        test_area: int | Sequence[int] = (),
        settings: dict[str, Any] | None = None,
        **choice: Any,
    ) -> None:
        areas = [test_area] if isinstance(test_area, int) else test_area
        if areas and not self.AREA_NAME:
            raise InputError(f"{self.name} has no areas. Name the scenes to score with `test_scenes`.")
        if areas:
            choice["test_scenes"] = [*choice.get("test_scenes", ()), *map(self.AREA_NAME.format, areas)]
        choice.setdefault("report", self.REPORTED)
        self.choice = SplitChoice(**choice)
        super().__init__(source, prepared_dir, **settings or {})
        self.names = [source.name for sources in self.sources.values() for source in sources]

    @abc.abstractmethod
    def official_splits(self) -> dict[str, list[str]]:
        """Those of `names` that are in the benchmark's "train", "validation" and "test" splits."""

    def write_submission(self, folder: Path, name: str, ids: np.ndarray) -> None:
        """Writes one scene's class ids as the benchmark's server takes them, if it has one."""

    def official_mean_iou(self, scores: Scores) -> float:
        """The benchmark's own mean, which differs from `scores.mean_iou` where the truth lacks a class."""
        return float(scores.iou.mean())

    @functools.cached_property
    def splits(self) -> dict[str, list[str]]:
        """The names of each split's scenes. The first use says so if the download is partial."""
        if len(self.names) < self.FULL_SIZE:
            parts = ", ".join(f"{len(sources):,} in {part}" for part, sources in self.sources.items())
            logger.info(f"{self.source} holds {len(self.names):,} of {self.name}'s {self.FULL_SIZE:,} scenes: {parts}.")
        return self.choice.apply(self.names, self.official_splits())

    def load(self, split: str) -> Prepared:
        split = "validation" if split == "val" else split
        if split not in self.splits:
            raise InputError(f"There is no split {split!r}. There are: {', '.join(self.splits)}.")
        if not self.splits[split]:
            flag = {"train": "`train_scenes`", "holdout": "`val_scenes`"}.get(split, "`test_scenes`")
            raise InputError(
                f"{self.source} has no scene left for the {split} split. "
                f"Its scenes run from {self.names[0]} to {self.names[-1]}: choose some with {flag}."
            )
        rows = {name: row for row, name in enumerate(self.names)}
        return self._everything.select(rows[name] for name in self.splits[split])

    def decode(self, record: dict[str, np.ndarray]) -> clouds.PointCloud:
        fields = {name: values for name, values in record.items() if name not in ("xyz", "name") and len(values)}
        return clouds.PointCloud(record["xyz"], fields, path=Path(bytes(record["name"]).decode()), unit=METER)

    @functools.cached_property
    def _everything(self) -> Prepared:
        return functools.reduce(operator.add, map(super().load, self.sources))

    def _root(self, pattern: str) -> Path:
        """The source, or the folder in it that an archive unpacked into: the first in which `pattern` matches."""
        folders = (self.source, *sorted(self.source.glob("[!._]*/")))
        return next((folder for folder in folders if any(folder.glob(pattern))), self.source)
