"""What PointASNL's networks share: the encoder, and the choices of the paper's ablations."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.layers.base import require_choice
from pointasnl_tf.layers.block import POINTS
from pointasnl_tf.layers.encoder_level import EncoderLevel
from pointasnl_tf.models.network import Network, features_shape

Level = tuple[tf.Tensor, tf.Tensor]  # Positions and features.


class PointASNL(Network):
    """A network whose `encoder` is a list of `EncoderLevel`s. `PointASNLClassifier` describes their variants."""

    encoder: list[EncoderLevel]

    def set_variant(self, adaptive_sampling: bool | str, local_cell: str, use_nonlocal: bool, sampling: str) -> None:
        self.adaptive_sampling = require_choice("adaptive_sampling", adaptive_sampling, (True, False, "average"))
        self.local_cell = local_cell
        self.use_nonlocal = use_nonlocal
        self.sampling = sampling

    def add_level(
        self, name: str, channels: int, widths: tuple[int, ...], num_shift_neighbors: int = 0, **kwargs: Any
    ) -> EncoderLevel:
        variant = {
            "num_shift_neighbors": num_shift_neighbors if self.adaptive_sampling else 0,
            "shift": "average" if self.adaptive_sampling == "average" else "learned",
            "local_cell": self.local_cell,
            "use_nonlocal": self.use_nonlocal,
            "sampling": self.sampling,
        }
        return self.add(EncoderLevel, name, [POINTS, features_shape(channels)], widths, **variant | kwargs)

    def encode(self, points: tf.Tensor, features: tf.Tensor, training: bool = False) -> list[Level]:
        """The input points and then each level's centers, with their features."""
        levels = [(points, features)]
        for level in self.encoder:
            levels.append(level(*levels[-1], training=training))
        return levels
