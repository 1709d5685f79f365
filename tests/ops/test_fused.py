"""Each fused kernel against its portable definition in float64, in value and gradient."""

import numpy as np
import pytest
import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.ops.attention import attention, group_attention, softmax_pool
from pointasnl_tf.ops.cells import cell_max, cell_mean
from pointasnl_tf.ops.dense import dense, dense_with_sums
from pointasnl_tf.ops.dropout import dropout
from pointasnl_tf.ops.edges import Edges, edge_dense, edge_max, edge_sums
from pointasnl_tf.ops.local_shape import local_shape
from pointasnl_tf.ops.max_difference import add_max_difference, max_difference
from pointasnl_tf.ops.normalization import activate, add_normalized, affine_from_moving, affine_from_sums, column_sums
from pointasnl_tf.ops.point_conv import interpolated_point_conv, point_conv
from pointasnl_tf.ops.position_code import position_code


class Inputs:
    """Random tensors for one set of sizes, which a tape watches."""

    def __init__(self, sizes, dtype, tape):
        self.batch, self.points, self.centers, self.k, self.width, self.units = sizes
        self.rng, self.dtype, self.tape, self.watched = np.random.default_rng(0), dtype, tape, []
        self.neighbors = self.indices(self.points, self.centers, self.k)

    def indices(self, limit, *shape):
        return tf.constant(self.rng.integers(limit, size=(self.batch, *shape)), tf.int32)

    def values(self, *shape, scale=1.0):
        # On a coarse grid, products are exact in float32, so both precisions rectify the same values.
        grid = np.round(self.rng.standard_normal(shape) * 8) / 8 * scale
        self.watched.append(tf.constant(grid, self.dtype))
        self.tape.watch(self.watched[-1])
        return self.watched[-1]

    def per_point(self, width, **kwargs):
        return self.values(self.batch, self.points, width, **kwargs)

    def flat(self, width):
        """Values for all clouds' points in one list. No two are equal, since the forms split a tie's gradient apart."""
        count = self.batch * self.points
        values = self.rng.permutation(count * width).reshape(count, width) / 1024 / max(count * width // 4096, 1)
        self.watched.append(tf.constant(values.astype(np.float32), self.dtype))
        self.tape.watch(self.watched[-1])
        return self.watched[-1]

    def flat_indices(self, limit, *shape):
        return tf.constant(self.rng.integers(max(limit, 1), size=(self.batch * self.points, *shape)), tf.int32)

    def among_points(self, width, most=None):
        return self.flat(width), self.flat_indices(self.batch * self.points, min(self.k, most or self.k))

    def edges(self, width, stored=False, affine=True):
        map_ = self.values(2, width) if affine else None
        if stored:
            return Edges(self.values(self.batch, self.centers, self.k, width), None, self.neighbors, map_)
        return Edges(self.per_point(width), self.values(self.batch, self.centers, width), self.neighbors, map_)


def normalised(x, unbiased):
    output, sums = dense_with_sums([x.per_point(x.width) + 2], x.values(x.width, x.units))
    moving = tf.stop_gradient(x.values(2, x.units))
    affine, moved = affine_from_sums(x.values(3, x.units), moving, sums, tf.constant(0.75, x.dtype), unbiased)
    return activate(output, affine, 1.0), tf.stop_gradient(moved)


def decode(x):
    coarse = x.centers
    weights = Edges(x.per_point(x.k), x.per_point(x.k), x.indices(x.points, x.points, 5), x.values(2, x.k))
    shares = tf.constant(x.rng.random((x.batch, x.points, 3), np.float32), x.dtype)
    features, kernel = x.values(x.batch, coarse, x.width), x.values(x.width, x.k * x.units)
    return interpolated_point_conv(features, x.indices(coarse, x.points, 3), shares, weights, kernel)


def pooled(op, x):
    count = min(x.centers, x.batch * x.points)
    return op(x.flat(x.width), tf.range(x.batch * x.points) % max(count, 1), count)


CASES = {
    "cell max": lambda x: pooled(cell_max, x),
    "cell mean": lambda x: pooled(cell_mean, x),
    "max difference": lambda x: max_difference(*x.among_points(x.width)),
    "max difference of 16": lambda x: max_difference(x.flat(x.width), x.flat_indices(x.batch * x.points, 16)),
    "added max difference": lambda x: add_max_difference(
        x.flat(x.width), *x.among_points(x.width), x.values(2, x.width)
    ),
    "added normalisation": lambda x: add_normalized(x.per_point(x.width), x.per_point(x.width), x.values(2, x.width)),
    "position code": lambda x: position_code(*x.among_points(3, most=64), x.values(5, x.units) + 0.01),
    "local shape": lambda x: local_shape(x.flat(3), x.flat_indices(x.batch * x.points, 16), (9, 16)),
    "dense": lambda x: dense([x.per_point(x.width)], x.values(x.width, x.units)),
    "dense unit": lambda x: dense(
        [x.per_point(3), x.per_point(x.width)],
        x.values(3 + x.width, x.units),
        x.per_point(x.units),
        x.values(2, x.units),
        0.25,
    ),
    "dense with sums": lambda x: dense_with_sums(
        [x.per_point(x.width)], x.values(x.width, x.units), x.per_point(x.units)
    ),
    "activate": lambda x: activate(x.per_point(x.width), x.values(2, x.width), 0.0),
    "batch statistics": lambda x: normalised(x, unbiased=False),
    "unbiased batch statistics": lambda x: normalised(x, unbiased=True),
    "moving statistics": lambda x: affine_from_moving(x.values(3, x.width), tf.abs(x.values(2, x.width))),
    "dropout": lambda x: dropout(x.per_point(x.width), 0.6, tf.constant([3, 4])),
    "edge sums": lambda x: edge_sums(x.edges(x.width, affine=False)),
    "edge max": lambda x: edge_max(x.edges(x.width)),
    "edge dense": lambda x: edge_dense(x.edges(x.width), x.values(x.width, x.units)),
    "stored edge dense": lambda x: edge_dense(x.edges(x.width, stored=True), x.values(x.width, x.units)),
    "point conv": lambda x: point_conv(x.edges(x.width), x.edges(x.units)),
    "linear point conv": lambda x: point_conv(x.edges(3, affine=False), x.edges(32)),
    "stored point conv": lambda x: point_conv(x.edges(x.width, stored=True), x.edges(32)),
    "point conv with a unit": lambda x: point_conv(
        x.edges(x.width), x.edges(32), x.values(x.width, x.units), x.values(2, x.units)
    ),
    "decoder": decode,
    "attention": lambda x: attention(
        x.values(x.batch, x.centers, x.width), x.per_point(x.width + x.units), x.units, 0.3
    ),
    "attention to features": lambda x: attention(x.values(x.batch, x.centers, 3), x.per_point(3, scale=8), 3, 1.0),
    "group attention": lambda x: group_attention(x.edges(x.width), x.edges(2 * x.width), 0.1),
    "softmax pool": lambda x: softmax_pool(x.per_point(x.width + 2), x.edges(x.width, stored=True)),
}

# Batch, points, centers, neighbours, and two widths.
SIZES = [(1, 2, 1, 1, 1, 1), (3, 211, 67, 13, 37, 21), (2, 130, 9, 70, 131, 65), (1, 1500, 133, 8, 16, 32)]


def evaluate(case, sizes, dtype):
    with tf.GradientTape() as tape:
        inputs = Inputs(sizes, dtype, tape)
        outputs = tf.nest.flatten(case(inputs))
        loss = sum(
            tf.reduce_sum(tf.cast(output, tf.float64) * inputs.rng.standard_normal(output.shape)) for output in outputs
        )
    return [*outputs, *tape.gradient(loss, inputs.watched, unconnected_gradients="zero")]


def assert_forms_agree(case, sizes):
    pairs = zip(evaluate(case, sizes, tf.float32), evaluate(case, sizes, tf.float64), strict=True)
    for i, (compiled, portable) in enumerate(pairs):
        assert compiled.shape == portable.shape
        error = np.linalg.norm(compiled.numpy() - portable.numpy())
        assert error <= 1e-4 * max(np.linalg.norm(portable), 1), f"result {i}"


@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.parametrize("name", CASES)
def test_kernel_matches_its_definition(name, sizes):
    assert_forms_agree(CASES[name], sizes)


@pytest.mark.parametrize("name", CASES)
def test_empty_batch(name):
    results = evaluate(CASES[name], (0, 5, 3, 2, 7, 6), tf.float32)
    assert all(np.isfinite(result).all() for result in results)


@pytest.mark.parametrize(
    "sizes", [(1, 5, 0, 0, 1100, 700), (1, 3001, 0, 0, 600, 130), (1, 700, 0, 0, 70, 2100)], ids=str
)
def test_dense_maps_larger_than_a_cache_block(sizes):
    assert_forms_agree(CASES["dense unit"], sizes)
    assert_forms_agree(CASES["dense with sums"], sizes)


def test_sums_stay_exact_far_from_zero(form):
    values = (1000 + np.random.default_rng(0).standard_normal((2, 5000, 3)) / 10).astype("float32")
    with form():
        for sums in (dense_with_sums([values], tf.eye(3))[1], column_sums(tf.constant(values))):
            count, total, squares = sums.numpy()
            np.testing.assert_allclose(squares / count - (total / count) ** 2, values.var((0, 1), "float64"), rtol=1e-4)


def test_dropout_keeps_the_right_share_and_depends_on_the_seed(form):
    with form():
        first, second = (dropout(tf.ones([400, 250]), 0.6, tf.constant([1, step])).numpy() for step in (0, 1))
    assert set(np.unique(first)) == {0, 2.5}
    assert (first > 0).mean() == pytest.approx(0.4, abs=0.01)
    for one, other in ((first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])):
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.02


def test_nan_passes_through_a_relu():
    affine = tf.constant([[1.0], [0.0]])
    with ops.use("compiled"):
        assert np.isnan(dense([tf.constant([[np.nan]])], tf.ones([1, 1]), affine=affine, slope=0.0))
