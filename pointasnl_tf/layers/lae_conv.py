"""The Point Attention Network's local attention-edge convolution."""

from typing import Any

import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Shape, require_choice, serializable
from pointasnl_tf.layers.block import Block
from pointasnl_tf.layers.unit import add_kernel
from pointasnl_tf.ops.dense import dense
from pointasnl_tf.ops.directions import DIRECTIONS


@serializable
class LAEConv(Block):
    """Averages each point's neighbours under learned attention. With x positions and h features:

        weights = softmax over neighbours j of leaky_relu(a · W [x_j - x_i, h_j - h_i])
        output = mlp(sum of weights * W [x_j - x_i, h_j])

    The offsets x_j - x_i and the slope of 0.2 are our choices, not the paper's.

    Args:
        units: The width of W's result and of the output.
        radius: That of the ball that is searched.
        search: "directional" (`ops.directional_neighbors`), "knn" or "ball". Each finds 16 * per_bin neighbours.
        per_bin: Neighbours in each of the 16 directions.
        up_axis: The axis that divides the upper directions from the lower ones.
        slope: That of the leaky ReLU below zero.
        l2: The weight of sum(kernel²) / 2 in the losses.

    Call arguments:
        points: (batch, points, 3)
        features: (batch, points, channels)
        neighbors: What `find_neighbors` gives, if it is already known.

    Returns:
        (batch, points, units)
    """

    def __init__(
        self,
        units: int,
        radius: float,
        search: str = "directional",
        per_bin: int = 1,
        up_axis: int = 2,
        slope: float = 0.2,
        l2: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(l2, **kwargs)
        if not (radius > 0 and per_bin > 0 and up_axis in (0, 1, 2)):
            raise InputError(
                f"radius and per_bin must be positive and up_axis 0, 1 or 2, not {radius, per_bin, up_axis}"
            )
        self.units = units
        self.radius = radius
        self.search = require_choice("search", search, ("directional", "knn", "ball"))
        self.per_bin = per_bin
        self.up_axis = up_axis
        self.slope = slope

    def build(self, points_shape: Shape, features_shape: Any) -> None:
        channels = 3 + features_shape[-1]
        self.kernel = add_kernel(self, "kernel", (channels, self.units), channels + self.units, self.l2)
        self.score_kernel = add_kernel(self, "score_kernel", (self.units, 1), self.units + 1, self.l2)
        self.mlp = self.add_unit("mlp", self.units, self.units)

    def compute_output_shape(self, points_shape: Shape, features_shape: Shape) -> Shape:
        return (*points_shape[:2], self.units)

    def find_neighbors(self, points: tf.Tensor) -> tf.Tensor:
        if self.search == "directional":
            return ops.directional_neighbors(points, self.radius, self.per_bin, self.up_axis)
        if self.search == "knn":
            return ops.knn(points, points, DIRECTIONS * self.per_bin)[1]
        return ops.ball_query(points, points, self.radius, DIRECTIONS * self.per_bin)

    def call(
        self, points: tf.Tensor, features: tf.Tensor, neighbors: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        if neighbors is None:
            neighbors = self.find_neighbors(points)
        kernel, score_kernel = (tf.convert_to_tensor(v.value) for v in (self.kernel, self.score_kernel))
        # W is linear, so it applies once to each point, and differences are taken afterwards.
        mapped = dense([points, features], kernel)
        scores = dense([mapped], score_kernel)
        differences = tf.squeeze(ops.group(scores, neighbors), axis=3) - scores
        weights = tf.nn.softmax(tf.nn.leaky_relu(differences, self.slope))
        averages = dense([-points], kernel[:3], addend=ops.group_sum(mapped, neighbors, weights))
        return self.mlp(averages, training=training)
