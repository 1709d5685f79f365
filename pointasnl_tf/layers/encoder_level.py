"""One level of PointASNL's encoder."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.adaptive_sampling import AdaptiveSampling
from pointasnl_tf.layers.base import Shape, require_choice, serializable
from pointasnl_tf.layers.block import NEIGHBORS, POINTS, Block
from pointasnl_tf.layers.max_cells import EdgeConv, PointNetCell
from pointasnl_tf.layers.point_conv import PointConv
from pointasnl_tf.layers.point_nonlocal import PointNonLocal
from pointasnl_tf.layers.step_seed import add_step_seed, next_seed
from pointasnl_tf.ops.grouping import take
from pointasnl_tf.ops.sampling import random_sample, thinned_count

_CELLS = {"point_conv": PointConv, "point_net": PointNetCell, "edge_conv": EdgeConv, "none": None}


@serializable
class EncoderLevel(Block):
    """Samples centers, shifts them, and describes each by its neighbours and by the whole cloud (PointASNL, fig. 2).

        output = aggregate(nonlocal_cell + skip(max over neighbours of [offsets, positions, features]) + local_cell)

    Args:
        widths: The channels of the local cell's units. The last is the output's.
        num_centers: How many centers to sample.
        stride: In place of `num_centers`, one center for this many points. With neither, the level keeps its points.
        num_neighbors: Nearest points in each center's neighbourhood.
        num_shift_neighbors: How many of those a center is shifted towards. 0 leaves the samples where they are.
        use_nonlocal: Whether the level has a nonlocal cell.
        local_cell: "point_conv", "point_net", "edge_conv", or "none", which also drops the skip.
        shift: "learned" (`AdaptiveSampling`) or a plain "average".
        sampling: "farthest" or "random". Random samples change with each training step, and are fixed otherwise.
        l2: The weight of sum(kernel²) / 2 in the losses.

    Call arguments:
        points: (batch, points, 3)
        features: (batch, points, channels)
        neighbors: What `find_neighbors` gives, if it is already known.

    Returns:
        centers (batch, centers, 3) and their features (batch, centers, widths[-1])

    Example:
        ```python
        points = np.random.rand(2, 256, 3).astype("float32")
        centers, features = pa.layers.EncoderLevel((16, 32), stride=4, num_shift_neighbors=8)(points, points)
        ```
    """

    def __init__(
        self,
        widths: Sequence[int],
        num_centers: int | None = None,
        stride: int | None = None,
        num_neighbors: int = 32,
        num_shift_neighbors: int = 0,
        use_nonlocal: bool = True,
        local_cell: str = "point_conv",
        shift: str = "learned",
        sampling: str = "farthest",
        l2: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(l2, **kwargs)
        if num_centers is not None and stride is not None:
            raise InputError("give num_centers or stride, not both")
        for name, value in (("num_centers", num_centers), ("stride", stride), ("num_neighbors", num_neighbors)):
            if value is not None and value < 1:
                raise InputError(f"{name} must be positive, not {value}")
        self.keeps_points = num_centers is None and stride is None
        if not 0 <= num_shift_neighbors <= (0 if self.keeps_points else num_neighbors):
            raise InputError(
                "num_shift_neighbors must lie in [0, num_neighbors], and be 0 if the level keeps its points"
            )
        if local_cell == "none" and not use_nonlocal:
            raise InputError("a level needs a local cell or a nonlocal one")
        self.widths = tuple(widths)
        self.num_centers = num_centers
        self.stride = stride
        self.num_neighbors = num_neighbors
        self.num_shift_neighbors = num_shift_neighbors
        self.use_nonlocal = use_nonlocal
        self.local_cell = require_choice("local_cell", local_cell, _CELLS)
        self.shift = require_choice("shift", shift, ("learned", "average"))
        self.sampling = require_choice("sampling", sampling, ("farthest", "random"))

    def build(self, points_shape: Shape, features_shape: Any) -> None:
        channels, units = features_shape[-1], self.widths[-1]
        joined = (None, None, 3 + channels)
        if self.sampling == "random":
            self.step_seed = add_step_seed(self)
        if self.num_shift_neighbors and self.shift == "learned":
            self.shifter = self.add(AdaptiveSampling, "shifter", [POINTS, features_shape, NEIGHBORS])
        if self.use_nonlocal:
            self.nonlocal_cell = self.add(PointNonLocal, "nonlocal_cell", [joined, features_shape], units)
        if cell := _CELLS[self.local_cell]:
            shapes = [joined, joined, NEIGHBORS] if cell is EdgeConv else [POINTS, features_shape, POINTS, NEIGHBORS]
            self.cell = self.add(cell, "cell", shapes, self.widths)
            self.skip = self.add_unit("skip", 6 + channels, units, unbiased=False)
        self.aggregate = self.add_unit("aggregate", units, units, unbiased=False)

    def compute_output_shape(self, points_shape: Shape, features_shape: Shape) -> tuple[Shape, Shape]:
        batch, count = points_shape[:2]
        count = self.num_centers or (count and max(count // (self.stride or 1), 1))
        return (batch, count, 3), (batch, count, self.widths[-1])

    def find_neighbors(self, points: tf.Tensor, known: tf.Tensor | None = None, training: bool = False) -> tf.Tensor:
        """Samples the points and finds each sample's neighbours: (batch, centers, num_neighbors).

        `known` may hold the neighbours of every point, which saves the search.
        """
        if self.keeps_points:
            return ops.knn(points, points, self.num_neighbors)[1]
        count = self.num_centers or thinned_count(points, self.stride or 1)
        if self.sampling == "farthest":
            samples = ops.farthest_point_sample(points, count)
        else:
            samples = random_sample(points, count, next_seed(self.step_seed) if training else tf.constant([0, 0]))
        return ops.knn(points, take(points, samples), self.num_neighbors)[1] if known is None else take(known, samples)

    def place_centers(
        self, points: tf.Tensor, features: tf.Tensor, neighbors: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The centers, and their [position, features]."""
        nearest = neighbors[:, :, : self.num_shift_neighbors]
        if self.num_shift_neighbors and self.shift == "learned":
            return self.shifter(points, features, nearest, training=training)
        if self.num_shift_neighbors:
            weights = tf.ones_like(nearest, points.dtype) / self.num_shift_neighbors
            points, features = ops.group_sum(points, nearest, weights), ops.group_sum(features, nearest, weights)
        elif not self.keeps_points:
            points, features = take(points, neighbors[:, :, 0]), take(features, neighbors[:, :, 0])
        return points, tf.concat([points, features], axis=2)

    def call(
        self, points: tf.Tensor, features: tf.Tensor, neighbors: tf.Tensor | None = None, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        if neighbors is None:
            neighbors = self.find_neighbors(points, training=training)
        centers, center_features = self.place_centers(points, features, neighbors, training)
        terms = []
        if self.local_cell != "none":
            corner = ops.group_max(points, neighbors)
            terms.append(self.skip([corner - centers, corner, ops.group_max(features, neighbors)], training=training))
            if self.local_cell == "edge_conv":
                terms.append(self.cell(tf.concat([points, features], 2), center_features, neighbors, training=training))
            else:
                terms.append(self.cell(points, features, centers, neighbors, training=training))
        if self.use_nonlocal:
            terms.append(self.nonlocal_cell(center_features, features, training=training))
        return centers, self.aggregate(tf.add_n(terms), training=training)
