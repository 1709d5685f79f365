"""A dense map, batch normalisation and an activation."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pointasnl_tf.choices import PRECISIONS, Precision
from pointasnl_tf.errors import InputError
from pointasnl_tf.internals import sublayers
from pointasnl_tf.layers.base import Layer, Shape, require_choice, serializable
from pointasnl_tf.ops.dense import dense, dense_with_sums
from pointasnl_tf.ops.edges import Edges, edge_dense, edge_sums
from pointasnl_tf.ops.normalization import activate, affine_from_moving, affine_from_sums


@serializable
class HalfSquares(keras.regularizers.Regularizer):
    """factor * sum(w²) / 2, in one pass over the weights."""

    def __init__(self, factor: float) -> None:
        self.factor = factor

    def __call__(self, weights: tf.Tensor) -> tf.Tensor:
        return self.factor * tf.nn.l2_loss(weights)

    def get_config(self) -> dict[str, float]:
        return {"factor": self.factor}


def add_kernel(layer: Layer, name: str, shape: tuple[int, int], fans: int, l2: float) -> keras.Variable:
    """Adds a Glorot-uniform kernel, given the sum of its fan-in and fan-out."""
    limit, seed = math.sqrt(6 / fans), random.getrandbits(64)  # It follows `keras.utils.set_random_seed`.

    def initializer(shape: tuple[int, int], dtype: str) -> np.ndarray:
        # In NumPy and in place, because TensorFlow's allocator would hold on to each temporary.
        values = np.random.default_rng(seed).random(shape, np.float32)
        values -= 0.5
        values *= 2 * limit
        return values.astype(dtype, copy=False)

    return layer.add_weight(shape, initializer, regularizer=HalfSquares(l2) if l2 else None, autocast=False, name=name)


@serializable
class Unit(Layer):
    """A dense map with a bias, batch normalisation over all axes but the last, and an activation.

        output = leaky_relu(normalize(concat(inputs) @ kernel + addend + bias))

    Args:
        units: Output channels.
        slope: Of the activation below zero. 0 is ReLU, and 1 no activation.
        normalize: False leaves a plain dense map.
        unbiased: Whether the moving variance takes the Bessel-corrected batch variance.
        l2: Adds l2 * sum(kernel²) / 2 to the losses.
        gamma: The normalisation's first scale. A residual branch that starts small trains more steadily.
        fans: Fan-in plus fan-out for the kernel's initial values, if not those of its shape.

    Call arguments:
        inputs: (..., channels), or a list of such tensors to be joined along the last axis.
        addend: (..., units), optional.

    Returns:
        (..., units)
    """

    def __init__(
        self,
        units: int,
        slope: float = 0.0,
        normalize: bool = True,
        unbiased: bool = True,
        l2: float = 0.0,
        fans: int | None = None,
        gamma: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if units < 1 or not 0 <= slope <= 1:
            raise InputError(f"units must be positive and slope in [0, 1], not {units} and {slope}")
        self.units = units
        self.slope = float(slope)
        self.normalize = normalize
        self.unbiased = unbiased
        self.l2 = l2
        self.fans = fans
        self.gamma = gamma
        self.synchronized = False
        self.has_fixed_statistics = False

    def build(self, inputs_shape: Any) -> None:
        channels = sum(shape[-1] for shape in _as_shapes(inputs_shape))
        self.kernel = add_kernel(self, "kernel", (channels, self.units), self.fans or channels + self.units, self.l2)

        def add(name: str, value: Any, trainable: bool) -> keras.Variable:
            initializer = keras.initializers.Constant(value)
            return self.add_weight(np.shape(value), initializer, trainable=trainable, autocast=False, name=name)

        zeros, ones = np.zeros(self.units), np.ones(self.units)
        if not self.normalize:
            self.bias = add("bias", zeros, trainable=True)
            return
        # Stacked, because every variable adds to the fixed cost of each call and of each update.
        self.gamma_beta_bias = add("gamma_beta_bias", np.stack([self.gamma * ones, zeros, zeros]), trainable=True)
        self.moving_mean_variance = add("moving_mean_variance", np.stack([zeros, ones]), trainable=False)
        # A variable, because Keras does not trace again when an attribute changes.
        self.momentum = add("momentum", 0.9, trainable=False)

    def compute_output_shape(self, inputs_shape: Any) -> Shape:
        return (*_as_shapes(inputs_shape)[0][:-1], self.units)

    def call(self, inputs: Any, addend: tf.Tensor | None = None, training: bool = False) -> tf.Tensor:
        inputs = tf.nest.flatten(inputs)
        if self.uses_batch_statistics(training):
            output, sums = dense_with_sums(inputs, self.read_kernel(), addend)
            return activate(output, self.affine(training, lambda: sums), self.slope)
        if training:  # The fused form's gradient would have to multiply again.
            return activate(dense(inputs, self.read_kernel(), addend), self.affine(), self.slope)
        return dense(inputs, self.read_kernel(), addend, self.affine(), self.slope)

    def on_neighbors(
        self, inputs: Sequence[tf.Tensor], centers: tf.Tensor, neighbors: tf.Tensor, training: bool
    ) -> Edges:
        """Dense and batch norm, without the activation, on each neighbour's inputs, the first three made offsets."""
        kernel = self.read_kernel()
        edges = Edges(
            dense(inputs, kernel), dense([centers], kernel if kernel.shape[0] == 3 else kernel[:3]), neighbors
        )
        return edges._replace(affine=self.affine(training, lambda: edge_sums(edges)))

    def on_edges(self, edges: Edges, training: bool) -> Edges:
        """Dense and batch norm, without the activation, on the rectified rows of edges."""
        output, sums = edge_dense(edges, self.read_kernel())
        return Edges(output, None, edges.neighbors, self.affine(training, lambda: sums))

    def on_rows(self, rows: tf.Tensor, neighbors: tf.Tensor, training: bool) -> Edges:
        """Dense and batch norm, without the activation, on a (batch, centers, k, channels) tensor."""
        if not self.uses_batch_statistics(training):
            return Edges(dense([rows], self.read_kernel()), None, neighbors, self.affine())
        output, sums = dense_with_sums([rows], self.read_kernel())
        return Edges(output, None, neighbors, self.affine(training, lambda: sums))

    def read_kernel(self) -> tf.Tensor:
        return tf.convert_to_tensor(self.kernel.value)

    def uses_batch_statistics(self, training: bool) -> bool:
        return bool(training and self.trainable and self.normalize and not self.has_fixed_statistics)

    def affine(self, training: bool = False, sums: Callable[[], tf.Tensor] | None = None) -> tf.Tensor:
        """The scale and shift that follow the product. Training asks for its sums, and moves the statistics."""
        if not self.normalize:
            return tf.stack([tf.ones(self.units, self.variable_dtype), self.bias.value])
        learned, moving = (tf.convert_to_tensor(v.value) for v in (self.gamma_beta_bias, self.moving_mean_variance))
        if sums is None or not self.uses_batch_statistics(training):
            return affine_from_moving(learned, moving)
        totals = sums()
        if self.synchronized:
            totals = tf.distribute.get_replica_context().all_reduce("SUM", totals)
        affine, moving = affine_from_sums(learned, moving, totals, self.momentum.value, self.unbiased)
        self.moving_mean_variance.assign(moving)
        return affine


def set_momentum(model: keras.layers.Layer, momentum: float) -> None:
    """Sets the momentum of batch normalisation. It takes effect at once, also inside `fit`.

    Args:
        model: A layer or a model that holds `Unit`s.
        momentum: The share of the moving statistics that a step keeps.
    """
    for unit in normalizing_units(model):
        unit.momentum.assign(momentum)


def set_synchronized(model: keras.layers.Layer, synchronized: bool) -> None:
    """Sets whether batch normalisation pools the statistics of all replicas. Call it before training is traced.

    Args:
        model: A layer or a model that holds `Unit`s.
        synchronized: False leaves each replica to its own share of the batch.
    """
    for unit in normalizing_units(model):
        unit.synchronized = synchronized


def set_precision(model: keras.layers.Layer, precision: Precision) -> None:
    """Sets the precision of matrix products in a model that exists already. Call it before the model is traced.

    Args:
        model: A layer or a model that holds our layers.
        precision: "float32", or "bfloat16" for Keras's policy "mixed_bfloat16".
    """
    policy = "mixed_bfloat16" if require_choice("precision", precision, PRECISIONS) == "bfloat16" else "float32"
    for layer in [model, *sublayers(model, recursive=True)]:
        if isinstance(layer, Layer):
            layer.dtype_policy = policy


def fix_statistics(model: keras.layers.Layer, is_fixed: bool) -> None:
    """Makes every unit learn with its moving statistics, which then stay put. Call it before training is traced."""
    for unit in normalizing_units(model):
        unit.has_fixed_statistics = is_fixed


def normalizing_units(model: keras.layers.Layer) -> list[Unit]:
    return [
        layer for layer in [model, *sublayers(model, recursive=True)] if isinstance(layer, Unit) and layer.normalize
    ]


def _as_shapes(shapes: Any) -> list[Any]:
    return list(shapes) if isinstance(shapes[0], list | tuple) else [shapes]
