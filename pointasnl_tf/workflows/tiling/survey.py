"""The files of a job as one survey: their neighbours, and the report on them."""

import functools
from pathlib import Path
from typing import Any

from pointasnl_tf import clouds, tasks, training
from pointasnl_tf.workflows.folder_layout import Folder
from pointasnl_tf.workflows.reporting.raster import Raster
from pointasnl_tf.workflows.reporting.summary import Summary
from pointasnl_tf.workflows.reporting.survey import SurveyReport
from pointasnl_tf.workflows.tiling.tiles import Tile, by_unit, with_neighbors


class Survey:
    """The map shows the tiles in the commonest unit.

    Args:
        runner: Looks at the files: a `Local` or a `Cluster`.
        context: Whether tiles see their neighbours.

    Attributes:
        neighbors: Those of each tile, in the order in which to label them.
    """

    def __init__(
        self, task: Any, folder: Folder, files: clouds.Files, runner: Any, context: bool, is_mapped: bool
    ) -> None:
        self.folder, self.is_mapped = folder, is_mapped
        has_places = isinstance(task, tasks.SceneSegmenter) and task.encoding.frame != "sensor" and len(files) > 1
        tiles = [Tile(path) for path in files.paths]
        if has_places and (context or is_mapped):
            locate = functools.partial(Tile.locate, reading=files.options, default_unit=task.provenance.unit)
            tiles = runner.map(locate, files.paths, "finding tiles")
        if has_places and context:
            self.neighbors = with_neighbors(tiles, task.reach.lowest, task.reach.dense)
        else:
            self.neighbors = {tile: [] for tile in tiles}
        mapped = [tiles[number] for number in max(by_unit(tiles), key=len, default=[])] if is_mapped else []
        self._mapped = {tile.path for tile in mapped}
        self.report = SurveyReport(task.classes, [tile.bounds for tile in mapped])

    def add(self, tile: Tile, summary: Summary, raster: Raster | None) -> None:
        raster = raster if self.is_mapped else None
        self.report.add(self.folder.name(tile.path), summary, raster, tile.path in self._mapped)

    def fail(self, tile: Tile, message: str) -> str:
        self.report.failures[self.folder.name(tile.path)] = message
        return message

    def write(self, folder: Path, workers: training.Workers) -> Path:
        """Each of TensorFlow's workers reports on its own share. Returns the folder that it wrote to."""
        folder = folder if workers.count == 1 else folder / f"worker_{workers.rank}"
        self.report.write(folder)
        return folder
