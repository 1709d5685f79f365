"""What one encoder level of a trained PointASNL does with a cloud, as numbers and as the paper's two pictures."""

import dataclasses
import logging
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pointasnl_tf import clouds, tasks
from pointasnl_tf.clouds.drawing import frame, project
from pointasnl_tf.errors import InputError
from pointasnl_tf.models.pointasnl import PointASNL
from pointasnl_tf.pipelines.shapes import with_noise
from pointasnl_tf.tasks.part_segmenter import PartSegmenter
from pointasnl_tf.tasks.scene_segmenter import SceneSegmenter
from pointasnl_tf.tasks.task import Task
from pointasnl_tf.training.reports import new_figure, save_figure
from pointasnl_tf.workflows.config import ExplainConfig
from pointasnl_tf.workflows.folder_layout import reading_options

logger = logging.getLogger(__name__)

_LAST_LEVEL = 3  # The fourth has too few points to picture, and the deep segmenter's `encode` omits its input.
_GREY, _RED, _BLUE, _GREEN = "#c4c4c4", "#d62728", "#1f6fd0", "#2ca02c"


@dataclasses.dataclass(frozen=True, eq=False)
class Explanation:
    """What one encoder level did with one sample. Positions are in the network's frame.

    Attributes:
        cloud: (N, 3), the network's input.
        points: (P, 3), the level's input.
        neighbors: (S, K) rows of `points`. The first of each is the sample itself.
        centers: (S, 3), the samples after the shift.
        attention: (S, P) weights of the nonlocal cell, or None if there is none.
        up: The axis that points up.
    """

    cloud: np.ndarray
    points: np.ndarray
    neighbors: np.ndarray
    centers: np.ndarray
    attention: np.ndarray | None
    up: str

    @property
    def samples(self) -> np.ndarray:
        """(S, 3), before the shift."""
        return self.points[self.neighbors[:, 0]]

    def attended(self, center: int) -> np.ndarray:
        """The rows of `points` that a centre weighs highest, as many as it has neighbours."""
        if self.attention is None:
            raise InputError("This model has no nonlocal cells, so its centres attend to nothing.")
        if not 0 <= center < len(self.centers):
            raise InputError(f"There is no centre {center}: they are numbered from 0 to {len(self.centers) - 1}.")
        return np.argsort(-self.attention[center], kind="stable")[: self.neighbors.shape[1]]

    def draw_shift(self, path: str | os.PathLike) -> None:
        """Writes a picture of the samples before and after adaptive sampling."""
        shift = np.linalg.norm(self.centers - self.samples, axis=1).mean()
        after = f"after the shift ({shift:.2g} on average)" if shift else "after: this level does not shift"
        self._draw(path, {"sampled": [(self.samples, _BLUE, 12, "")], after: [(self.centers, _RED, 12, "")]})

    def draw_attention(self, path: str | os.PathLike, centers: Sequence[int] = (0, 1, 2)) -> None:
        """Writes a picture of each of these centres, with its neighbours and the points that it attends to most."""
        if not len(centers):
            raise InputError("Name at least one centre.")
        panels = {}
        for center in centers:
            panels[f"centre {center}"] = [
                (self.points[self.attended(center)], _GREEN, 26, "attended most"),
                (self.points[self.neighbors[center]], _BLUE, 10, "neighbours"),
                (self.centers[[center]], _RED, 60, "centre"),
            ]
        self._draw(path, panels)

    def _draw(self, path: str | os.PathLike, panels: dict[str, list[tuple[np.ndarray, str, int, str]]]) -> None:
        def view(xyz: np.ndarray) -> np.ndarray:  # A projection counts from its first row.
            return project(np.vstack([self.cloud[:1], xyz]), self.up, 25.0, -40.0)[1:, :2]

        columns = min(len(panels), 4)
        rows = math.ceil(len(panels) / columns)
        figure = new_figure(4.5 * columns, 4.5 * rows + 0.3)
        for number, (title, layers) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, columns, number, title=title)
            for xyz, color, size, label in [(self.cloud, _GREY, 4, ""), *layers]:
                x, y = view(xyz).T
                axes.scatter(x, y, c=color, s=size, linewidths=0, label=label)
            frame(axes, view(self.cloud))
        if (key := axes.get_legend_handles_labels())[0]:
            figure.legend(*key, loc="outside lower center", ncols=3, frameon=False)
        save_figure(figure, Path(path))


def explain(task: Task, cloud: Any, level: int = 1, *, noise: int = 0, crop: int = 0) -> Explanation:
    """Runs the encoder of a task's PointASNL network on one sample of a cloud, which needs no labels.

    Args:
        task: One whose network is a PointASNL.
        cloud: A `PointCloud` or a file's path.
        level: Counted from 1.
        noise: For a shape, how many of its points to move to places from U(-1, 1) first.
        crop: For a scene, which of the crops that cover it.
    """
    network = task.network
    if not isinstance(network, PointASNL):
        raise InputError(f"The pictures show PointASNL's cells, which a {type(network).__name__} lacks.")
    if not 1 <= level <= (last := min(len(network.encoder), _LAST_LEVEL)):
        raise InputError(f"level must be from 1 to {last}, not {level}.")
    inputs = _sample(task, clouds.as_cloud(cloud), noise, crop)[None, :, : 3 + network.feature_channels]
    inputs = tf.pad(inputs, [[0, 0], [0, 0], [0, network.num_categories]])  # A category joins after the encoder.
    points, features = network.encode(*network.split(inputs)[:2])[level - 1]
    encoder = network.encoder[level - 1]
    neighbors = encoder.find_neighbors(points)
    centers, center_features = encoder.place_centers(points, features, neighbors)
    attention = None
    if encoder.use_nonlocal:
        attention = encoder.nonlocal_cell.attention_weights(center_features, features)[0].numpy()
    cloud, points, neighbors, centers = (each[0].numpy() for each in (inputs[..., :3], points, neighbors, centers))
    return Explanation(cloud, points, neighbors, centers, attention, task.describe_points()["up"])


def write_explanation(config: ExplainConfig) -> None:
    """Draws shift.png and, if the model has nonlocal cells, attention.png.

    Args:
        config: The model, the cloud and the folder for the pictures.
    """
    task, folder = tasks.load(config.model_path), Path(config.dump_dir)
    cloud = clouds.read(config.input, **reading_options(config, task))
    explanation = explain(task, cloud, config.level, noise=config.noise_points, crop=config.crop)
    explanation.draw_shift(folder / "shift.png")
    logger.info("Wrote %s", folder / "shift.png")
    if explanation.attention is None and not config.centers:
        logger.info("The model has no nonlocal cells, so there is no picture of their attention.")
    else:
        explanation.draw_attention(folder / "attention.png", config.centers or range(len(explanation.centers))[:3])
        logger.info("Wrote %s", folder / "attention.png")


def _sample(task: Task, cloud: clouds.PointCloud, noise: int, crop: int) -> tf.Tensor:
    """The network's input, as in evaluation."""
    unlabeled = cloud.with_fields(label=np.full(len(cloud), task.classes.unlabeled_id))
    unlabeled.label_field = "label"
    if isinstance(task, SceneSegmenter):
        if noise:
            raise InputError("Noise is for shapes, and this model labels scenes.")
        data: list = [unlabeled]
    else:
        data = [(unlabeled, 0) if isinstance(task, PartSegmenter) else (cloud, task.classes.ids[0])]
    count = 0
    for count, (inputs, _) in enumerate(task.evaluation_samples(data), 1):
        if not 0 <= noise <= len(inputs):
            raise InputError(f"noise must be a number of points from 0 to {len(inputs)}, not {noise}.")
        if count == crop + 1:
            return with_noise(inputs, noise, 0) if noise else inputs
    raise InputError(f"There is no crop {crop}: those of {cloud.name} are numbered from 0 to {count - 1}.")
