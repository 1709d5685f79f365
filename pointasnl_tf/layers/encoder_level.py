"""One level of PointASNL's encoder."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.layers.adaptive_sampling import AdaptiveSampling
from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.block import POINTS, Block
from pointasnl_tf.layers.point_conv import PointConv
from pointasnl_tf.layers.point_nonlocal import PointNonLocal

_NEIGHBORS = (None, None, None)


@serializable
class EncoderLevel(Block):
    """Samples centers, shifts them, and describes each by its neighbours and by the whole cloud (PointASNL, fig. 2).

        output = aggregate(nonlocal_cell + skip(max over neighbours of [offsets, positions, features]) + local_cell)

    Args:
        widths: Of the local cell. The last is the output's.
        num_centers: How many centers to sample, or
        stride: one center for this many points, and at least one. With neither, the level keeps its points.
        num_neighbors: Nearest points in each center's neighbourhood.
        num_shift_neighbors: How many of those adaptive sampling averages. 0 leaves the samples where they are.
        use_nonlocal: Whether the level has a nonlocal cell.

    Call arguments:
        points: (batch, points, 3)
        features: (batch, points, channels)
        neighbors: What `find_neighbors` gives, if it is already known.

    Returns:
        centers (batch, centers, 3) and their features (batch, centers, widths[-1])
    """

    def __init__(
        self,
        widths: Sequence[int],
        num_centers: int | None = None,
        stride: int | None = None,
        num_neighbors: int = 32,
        num_shift_neighbors: int = 0,
        use_nonlocal: bool = True,
        l2: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(l2, **kwargs)
        if num_centers is not None and stride is not None:
            raise ValueError("give num_centers or stride, not both")
        for name, value in (("num_centers", num_centers), ("stride", stride), ("num_neighbors", num_neighbors)):
            if value is not None and value < 1:
                raise ValueError(f"{name} must be positive, not {value}")
        self.keeps_points = num_centers is None and stride is None
        if not 0 <= num_shift_neighbors <= (0 if self.keeps_points else num_neighbors):
            raise ValueError(
                "num_shift_neighbors must lie in [0, num_neighbors], and be 0 if the level keeps its points"
            )
        self.widths = tuple(widths)
        self.num_centers = num_centers
        self.stride = stride
        self.num_neighbors = num_neighbors
        self.num_shift_neighbors = num_shift_neighbors
        self.use_nonlocal = use_nonlocal

    def build(self, points_shape: Shape, features_shape: Any) -> None:
        channels, units = features_shape[-1], self.widths[-1]
        if self.num_shift_neighbors:
            self.shift = self.add(AdaptiveSampling, "shift", [POINTS, features_shape, _NEIGHBORS])
        if self.use_nonlocal:
            shapes = [(None, None, 3 + channels), features_shape]
            self.nonlocal_cell = self.add(PointNonLocal, "nonlocal_cell", shapes, units)
        self.local_cell = self.add(PointConv, "local_cell", [POINTS, features_shape, POINTS, _NEIGHBORS], self.widths)
        self.skip = self.add_unit("skip", 6 + channels, units, unbiased=False)
        self.aggregate = self.add_unit("aggregate", units, units, unbiased=False)

    def compute_output_shape(self, points_shape: Shape, features_shape: Shape) -> tuple[Shape, Shape]:
        batch, count = points_shape[:2]
        count = self.num_centers or (count and max(count // (self.stride or 1), 1))
        return (batch, count, 3), (batch, count, self.widths[-1])

    def find_neighbors(self, points: tf.Tensor, known: tf.Tensor | None = None) -> tf.Tensor:
        """Samples the points and finds each sample's neighbours: (batch, centers, num_neighbors).

        `known` may hold the neighbours of every point, which saves the search.
        """
        if self.keeps_points:
            return ops.knn(points, points, self.num_neighbors)[1]
        count = self.compute_output_shape(points.shape, ())[0][1] or tf.maximum(tf.shape(points)[1] // self.stride, 1)
        samples = ops.farthest_point_sample(points, count)
        if known is not None:
            return tf.gather(known, samples, batch_dims=1)
        return ops.knn(points, _take(points, samples[:, :, None]), self.num_neighbors)[1]

    def call(
        self, points: tf.Tensor, features: tf.Tensor, neighbors: tf.Tensor | None = None, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        if neighbors is None:
            neighbors = self.find_neighbors(points)
        centers, center_features = self.place_centers(points, features, neighbors, training)
        corner = ops.group_max(points, neighbors)
        cells = [
            self.skip([corner - centers, corner, ops.group_max(features, neighbors)], training=training),
            self.local_cell(points, features, centers, neighbors, training=training),
        ]
        if self.use_nonlocal:
            cells.append(self.nonlocal_cell(center_features, features, training=training))
        return centers, self.aggregate(tf.add_n(cells), training=training)

    def place_centers(
        self, points: tf.Tensor, features: tf.Tensor, neighbors: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The centers, and their [position, features]."""
        if self.num_shift_neighbors:
            return self.shift(points, features, neighbors[:, :, : self.num_shift_neighbors], training=training)
        if not self.keeps_points:
            first = neighbors[:, :, :1]
            points, features = _take(points, first), _take(features, first)
        return points, tf.concat([points, features], axis=2)


def _take(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    return tf.squeeze(ops.group(values, indices), axis=2)
