"""A picture of a part segmenter's answers."""

import math
import os
from pathlib import Path

from pointasnl_tf import clouds
from pointasnl_tf.tasks.part_segmenter import Data, PartSegmenter
from pointasnl_tf.training.reports import new_figure, save_figure

_COLUMNS, _MAX_SHAPES = 8, 16


def write_part_gallery(path: str | os.PathLike, task: PartSegmenter, data: Data, num_votes: int = 1) -> None:
    """Draws the first shape of each of up to 16 categories, with the truth above the prediction."""
    firsts: dict[int, clouds.PointCloud] = {}
    for cloud, category in data:
        firsts.setdefault(task.categories.number(category), cloud)
        if len(firsts) == _MAX_SHAPES:
            break
    columns, rows = min(len(firsts), _COLUMNS), 2 * math.ceil(len(firsts) / _COLUMNS)
    figure = new_figure(2.2 * columns, 2.2 * rows)
    for place, (number, cloud) in enumerate(sorted(firsts.items())):
        predicted, top = task.label(cloud, number, num_votes), place + place // columns * columns + 1
        panels = ((top, "label", task.categories.names[number]), (top + columns, "prediction", "predicted"))
        for cell, by, title in panels:
            axes = figure.add_subplot(rows, columns, cell)
            clouds.draw(cloud, by, predicted, ax=axes, title=title, legend=False, up=task.up, elevation=25.0)
    save_figure(figure, Path(path))
