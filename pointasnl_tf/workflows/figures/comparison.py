"""A picture of one scene's truth, prediction and errors."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.training.reports import new_figure, save_figure


def write_comparison(
    path: str | os.PathLike, cloud: clouds.PointCloud, predicted: np.ndarray, classes: ClassTable
) -> None:
    """Draws the truth, the `predicted` class ids and the errors side by side, or only the second if there is no truth.

    A class called "ceiling" is left out, since it would hide the room.
    """
    answers = dataclasses.replace(classes, ignored=()).indices(predicted)
    truth = classes.indices(cloud.labels) if cloud.label_field else answers
    is_ceiling = np.array([*classes.names, ""])[truth] == "ceiling"
    shown = clouds.PointCloud(cloud.xyz, {"label": classes.ids_at(truth), "prediction": predicted}, unit=cloud.unit)
    shown = shown.select((answers >= 0) & (~is_ceiling | is_ceiling.all()))
    titles = {"label": "truth", "prediction": "prediction", "error": "errors"}
    panels = list(titles) if cloud.label_field else ["prediction"]
    figure = new_figure(4.5 * len(panels) + 2, 4.6)
    names = dict(zip(classes.ids, classes.names, strict=True)) | {classes.unlabeled_id: "unlabelled"}
    for axes, by in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        style: dict[str, Any] = {"class_names": names, "ignore_labels": [classes.unlabeled_id], "elevation": 62.0}
        clouds.draw(shown, by, ax=axes, title=titles[by], legend=by != "prediction" or len(panels) == 1, **style)
    save_figure(figure, Path(path))
