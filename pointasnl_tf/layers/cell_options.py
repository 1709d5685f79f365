"""PointASNL's two cells on a pyramid's levels. Each sees only a point's surroundings, and no absolute position."""

from typing import Any

import tensorflow as tf

from pointasnl_tf.layers.adaptive_sampling import AdaptiveSampling
from pointasnl_tf.layers.base import serializable
from pointasnl_tf.layers.block import NEIGHBORS, POINTS, Block
from pointasnl_tf.layers.point_nonlocal import PointNonLocal
from pointasnl_tf.ops.pyramid import Level, nearest_in_cloud

_GROUP_SIZE = 8
_NUM_KEYS, _KEY_REACH = 48, 5.0


@serializable
class AdaptiveCells(Block):
    """`AdaptiveSampling` for each cell, among the 8 neighbours of its first point."""

    def build(self, features_shape: Any) -> None:
        self.cell = self.add(AdaptiveSampling, "cell", [POINTS, (None, *features_shape), NEIGHBORS])
        self.channels = 6 + features_shape[-1]

    def sample(
        self, features: tf.Tensor, level: Level, centers: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """How far to move each of the cells' (cells, 3) centers, in the level's units, and the features there."""
        count = tf.shape(centers)[0]
        first = tf.math.unsorted_segment_min(tf.range(tf.size(level.parents)), level.parents, count)
        groups = tf.gather(level.neighbors[:, :_GROUP_SIZE], first)
        offsets = tf.gather(level.points, groups) - centers[:, None]
        whole_group = tf.broadcast_to(tf.range(_GROUP_SIZE), [count, 1, _GROUP_SIZE])
        shifts, sampled = self.cell(offsets, tf.gather(features, groups), whole_group, training=training)
        return shifts[:, 0], tf.concat([shifts, sampled], axis=2)[:, 0]


@serializable
class NearbyAttention(Block):
    """`PointNonLocal` among each point's 48 nearest, which on a pyramid's last level span more than a crop."""

    def build(self, features_shape: Any) -> None:
        self.cell = self.add(PointNonLocal, "cell", [(None, *features_shape)] * 2, features_shape[-1])

    def attend(self, features: tf.Tensor, level: Level, training: bool) -> tf.Tensor:
        keys = nearest_in_cloud(level.points, level.clouds, _NUM_KEYS, _KEY_REACH)
        return self.cell(features[:, None], tf.gather(features, keys), training=training)[:, 0]
