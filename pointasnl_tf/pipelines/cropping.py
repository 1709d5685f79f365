"""The two ways to cut a scene into the pieces that a network sees. Training and labelling use the same windows."""

import dataclasses
import math
from typing import Any, ClassVar, NamedTuple

import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines.tile_index import TileIndex, nth_smallest


class Window(NamedTuple):
    """The points around a centre. A crop is `num_points` of them."""

    rows: tf.Tensor  # (K,) int32
    weights: tf.Tensor  # (K,): how much a prediction there counts, from 0 to 1.


@dataclasses.dataclass(frozen=True)
class Blocks:
    """Square columns of raw points, with a margin of context that carries no loss and casts no vote.

    Attributes:
        size: The side of a column, in metres.
        context: The margin on each side.
        num_points: How many points the network sees at once.
        min_labeled: Training tries up to 10 times for a block that has this share of its points labelled.
        min_occupancy: That block must also fill this share of a 31 x 31 x 62 lattice.
    """

    size: float = 1.5
    context: float = 0.2
    num_points: int = 8192
    min_labeled: float = 0.7
    min_occupancy: float = 0.0

    subsample: ClassVar[bool] = False
    HEIGHT: ClassVar[int] = 64  # Of a column, in sides. It only keeps out strays.

    def __post_init__(self) -> None:
        _check_positive(self, "size", "num_points")
        if not 0 <= self.context < math.inf:
            raise InputError(f"context must be a length, not {self.context}.")

    @property
    def cell_size(self) -> float:
        """The grid that orders a scene's points."""
        return self.size / 64

    def metric(self, offsets: tf.Tensor) -> tf.Tensor:
        x, y, z = tf.unstack(tf.abs(offsets), num=3, axis=1)
        return tf.maximum(tf.maximum(x, y), z / self.HEIGHT)

    def window(self, index: TileIndex, center: tf.Tensor) -> Window:
        core = self.size / 2 + 1e-6 * (self.size + tf.reduce_max(tf.abs(center)))  # Rounding leaves no point out.
        rows, distances = index.near(center, self.metric, core + self.context)
        inside = tf.where(distances <= core + self.context)[:, 0]
        return Window(tf.gather(rows, inside), tf.cast(tf.gather(distances, inside) <= core, tf.float32))


@dataclasses.dataclass(frozen=True)
class GridCrops:
    """One point for each cell of a grid, and of those the ones nearest to a centre.

    Attributes:
        cell_size: The side of a cell, in metres.
        num_points: How many points the network sees at once.
        radius: If set, a window is the whole ball of this radius, and not the `num_points` nearest.
        upright: Whether height counts an eighth as much in distances, so that a crop reaches from floor to ceiling.
        centers: How training picks centres: where the "potential" is lowest, so that all places count alike, or as
            one "uniform" point of each scene.
        center_noise: The standard deviation of noise on a training centre.
        buffer: A training crop is drawn from a window that is larger by 1 to 1.25 times this many points.
    """

    cell_size: float = 0.04
    num_points: int = 8192
    radius: float | None = None
    upright: bool = False
    centers: str = "potential"
    center_noise: float = 0.0
    buffer: int = 0

    subsample: ClassVar[bool] = True
    REACH: ClassVar[int] = 2048  # No window reaches farther, in cells, so that strays stay out of others' crops.

    def __post_init__(self) -> None:
        _check_positive(self, "cell_size", "num_points", *([] if self.radius is None else ["radius"]))
        if self.centers not in ("potential", "uniform"):
            raise InputError(f"centers is 'potential' or 'uniform', not {self.centers!r}.")
        if not (0 <= self.center_noise < math.inf and self.buffer >= 0):
            raise InputError(f"center_noise and buffer cannot be {self.center_noise} and {self.buffer}.")

    @property
    def limit(self) -> float:
        """The largest `metric` within a window."""
        return float(self.radius or self.REACH * self.cell_size) ** 2

    def metric(self, offsets: tf.Tensor) -> tf.Tensor:
        x, y, z = tf.unstack(tf.square(offsets), num=3, axis=1)
        return x + y + (z / 64 if self.upright else z)

    def window(self, index: TileIndex, center: tf.Tensor, extra_points: tf.Tensor | int = 0) -> Window:
        """Unless there is a `radius`, it holds `num_points + extra_points`."""
        if self.radius:
            rows, distances = index.near(center, self.metric, self.limit)
            edge = self.limit
        else:
            rows, distances = index.near(center, self.metric, self.limit, self.num_points + extra_points + 1)
            edge = nth_smallest(distances, self.num_points + extra_points, self.limit)
        inside = tf.where((distances < edge) | (distances == 0))[:, 0]
        return Window(tf.gather(rows, inside), closeness(tf.gather(distances, inside), edge))


Cropping = Blocks | GridCrops


def closeness(squared_distances: tf.Tensor, squared_radius: tf.Tensor | float) -> tf.Tensor:
    """(1 - d² / r²)², and 0 beyond r."""
    return tf.square(tf.nn.relu(1 - tf.math.divide_no_nan(squared_distances, squared_radius)))


def cropping_to_config(cropping: Cropping) -> dict[str, Any]:
    return {"kind": "blocks" if isinstance(cropping, Blocks) else "grid"} | dataclasses.asdict(cropping)


def cropping_from_config(config: dict[str, Any]) -> Cropping:
    settings = dict(config)
    return {"blocks": Blocks, "grid": GridCrops}[settings.pop("kind")](**settings)


def _check_positive(settings: Cropping, *names: str) -> None:
    for name in names:
        if not 0 < getattr(settings, name) < math.inf:
            raise InputError(f"{name} must be a positive number, not {getattr(settings, name)}.")
