"""One level of the pyramid segmenter."""

import random
from typing import Any

import numpy as np
import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Shape, serializable
from pointasnl_tf.layers.block import Block
from pointasnl_tf.layers.step_seed import add_step_seed, next_seed
from pointasnl_tf.layers.unit import Unit
from pointasnl_tf.ops.cells import NETWORK_CELL
from pointasnl_tf.ops.dense import dense, dense_with_sums
from pointasnl_tf.ops.local_shape import NUM_MEASURES, local_shape
from pointasnl_tf.ops.max_difference import add_max_difference, max_difference
from pointasnl_tf.ops.normalization import add_normalized
from pointasnl_tf.ops.position_code import NUM_TERMS, position_code

_CODE_UNITS = 32
_SHAPE_SIZES = (8, 16)


@serializable
class CellLevel(Block):
    """Describes positions once, and then only mixes channels and takes maxima over neighbours.

    The idea is that of DeLA (Chen et al. 2023, "Decoupled Local Aggregation for Point Cloud Learning").

        x = norm([features, position code, local shape] @ W)
        "m":  x += norm(relu(x @ W1 + b) @ W2)
        "p":  x += norm(max over the neighbours j of (x @ W)[j] - x @ W)

    Each unit of the position code starts as a measure of how near the nearest neighbour comes to one offset.

    Args:
        units: Output channels.
        blocks: The order of the residual branches, as in "mppm".
        drop_rate: The share of training steps that skip a branch.
        l2: The weight of sum(kernel²) / 2 in the losses.

    Call arguments:
        features: (points, channels), for all clouds of a batch in one list.
        points: (points, 3), about 1 apart.
        neighbors: (points, 16), nearest first.

    Returns:
        (points, units)
    """

    def __init__(
        self, units: int, blocks: str = "mppm", drop_rate: float = 0.0, l2: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(l2, **kwargs)
        if not set(blocks) <= {"m", "p"}:
            raise InputError(f'blocks must be made of "m" and "p", not {blocks!r}')
        self.units = units
        self.blocks = blocks
        self.drop_rate = drop_rate

    def build(self, features_shape: Any, points_shape: Shape, neighbors_shape: Shape) -> None:
        offsets = np.random.default_rng(random.getrandbits(64)).normal(0, 0.6, (3, _CODE_UNITS))
        start = np.concatenate([2 * offsets, -np.ones((2, _CODE_UNITS))])
        self.code_kernel = self.add_weight(
            (NUM_TERMS, _CODE_UNITS), lambda _, dtype: start.astype(dtype), autocast=False, name="code_kernel"
        )
        channels = features_shape[-1] + _CODE_UNITS + NUM_MEASURES * len(_SHAPE_SIZES)
        self.entry = self.add_unit("entry", channels, self.units, slope=1)
        self.hidden, self.branches = [], []
        for i, kind in enumerate(self.blocks):
            if kind == "m":
                self.hidden.append(self.add_unit(f"hidden_{i}", self.units, 2 * self.units, normalize=False))
            channels, gamma = (2 * self.units, 0.3) if kind == "m" else (self.units, 0.2)
            self.branches.append(self.add_unit(f"branch_{i}", channels, self.units, slope=1, gamma=gamma))
        self.step_seed = add_step_seed(self)

    def compute_output_shape(self, features_shape: Shape, points_shape: Shape, neighbors_shape: Shape) -> Shape:
        return (features_shape[0], self.units)

    def call(self, features: tf.Tensor, points: tf.Tensor, neighbors: tf.Tensor, training: bool = False) -> tf.Tensor:
        code = position_code(points, neighbors, tf.convert_to_tensor(self.code_kernel.value))
        shape = local_shape(points * NETWORK_CELL, neighbors, _SHAPE_SIZES)
        x, hidden = self.entry([features, code, shape], training=training), iter(self.hidden)
        for kind, branch, gain in zip(self.blocks, self.branches, self._gains(training), strict=True):
            if kind == "m":
                x = _add_dense(x, next(hidden)(x, training=training), branch, gain, training)
            else:
                x = _add_pooled(x, neighbors, branch, gain, training)
        return x

    def _gains(self, training: bool) -> list[tf.Tensor | None]:
        """A factor for each branch, which is 0 where this step skips it."""
        if not (training and self.drop_rate):
            return [None] * len(self.blocks)
        draws = tf.random.stateless_uniform([len(self.blocks)], next_seed(self.step_seed))
        return tf.unstack(tf.cast(draws >= self.drop_rate, self.variable_dtype) / (1 - self.drop_rate))


def _add_dense(x: tf.Tensor, inputs: tf.Tensor, unit: Unit, gain: tf.Tensor | None, training: bool) -> tf.Tensor:
    if training:
        values, sums = dense_with_sums([inputs], unit.read_kernel())
        return _add_branch(x, values, sums, unit, gain)
    scale, shift = tf.unstack(unit.affine())
    return dense([inputs], unit.read_kernel() * scale, x, tf.stack([tf.ones_like(scale), shift]))


def _add_pooled(x: tf.Tensor, neighbors: tf.Tensor, unit: Unit, gain: tf.Tensor | None, training: bool) -> tf.Tensor:
    values = dense([x], unit.read_kernel())
    if training:
        return _add_branch(x, *max_difference(values, neighbors), unit, gain)
    return add_max_difference(x, values, neighbors, unit.affine())


def _add_branch(x: tf.Tensor, values: tf.Tensor, sums: tf.Tensor, unit: Unit, gain: tf.Tensor | None) -> tf.Tensor:
    affine = unit.affine(True, lambda: sums)
    return add_normalized(x, values, affine if gain is None else gain * affine)
