import keras
import numpy as np
import pytest
import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.training import Adam, Muon
from pointasnl_tf.training.muon import orthogonalized


def by_svd(matrix):
    """Each iteration maps every singular value through one polynomial."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    values = values / (values**4).sum() ** 0.25
    for _ in range(3):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    return left * values @ right


@pytest.mark.parametrize("form", ["compiled", "portable"])
@pytest.mark.parametrize(("shape", "scale"), [((70, 33), 1.0), ((32, 64), 1e-9), ((48, 48), 1e6)])
def test_orthogonalizing_keeps_the_singular_vectors_at_any_scale(form, shape, scale):
    matrix = scale * np.random.default_rng(0).standard_normal(shape)
    with ops.use(form):
        result = orthogonalized(tf.constant(matrix, tf.float32)).numpy()
    np.testing.assert_allclose(result, by_svd(matrix), atol=1e-4)
    assert 0.65 < np.median(np.linalg.svd(result)[1]) < 1.25


def test_a_gradient_of_zero_moves_nothing():
    assert not orthogonalized(tf.zeros((40, 32))).numpy().any()


def test_hidden_kernels_follow_the_formula_and_the_rest_follows_adam():
    shapes = [("kernel", (32, 40)), ("kernel", (3, 40)), ("bias", (32, 40)), ("kernel", (600, 600))]
    random = np.random.default_rng(0)
    start, *gradients = ([random.standard_normal(shape, np.float32) for _, shape in shapes] for _ in range(4))
    results = []
    for cls in (Muon, Adam):
        variables = [keras.Variable(values, name=name) for values, (name, _) in zip(start, shapes, strict=True)]
        optimizer = cls(0.1, weight_decay=0.5)
        for step in gradients:
            optimizer.apply(list(map(tf.constant, step)), variables)
        results.append([variable.numpy() for variable in variables])
    kernel, momentum = start[0], 0
    for gradient, *_ in gradients:
        momentum = 0.9 * momentum + 0.1 * gradient
        kernel = 0.95 * kernel - 0.1 * 0.2 * 40**0.5 * by_svd(0.9 * momentum + 0.1 * gradient)
    np.testing.assert_allclose(results[0][0], kernel, atol=1e-4)
    for ours, adams in zip(results[0][1:], results[1][1:], strict=True):
        np.testing.assert_array_equal(ours, adams)
