"""The kernels' bfloat16 form. test_processors.py also runs this with the instructions emulated."""

import keras
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st

import pointasnl_tf as pa
from pointasnl_tf.ops import precision
from pointasnl_tf.ops.dense import dense
from support.clouds_for_ops import make_clouds

pytestmark = pytest.mark.skipif(not pa.ops.has_bfloat16(), reason="these kernels have no bfloat16 instructions")


def rounded(values):
    return np.asarray(values).astype(ml_dtypes.bfloat16).astype(np.float64)


@given(rows=st.integers(16, 40), depth=st.integers(16, 700), units=st.integers(16, 150))
@example(rows=401, depth=333, units=150)
def test_a_product_and_its_gradients_are_those_of_the_rounded_factors(rows, depth, units):
    random = np.random.default_rng(0)
    shapes = ((rows, depth), (depth, units), (rows, units))
    inputs, kernel, gradient = (tf.constant(random.standard_normal(shape, np.float32)) for shape in shapes)
    with tf.GradientTape() as tape, precision.use("bfloat16"):
        tape.watch([inputs, kernel])
        output = dense([inputs], kernel)
    found = [output, *tape.gradient(output, [inputs, kernel], gradient)]
    factors = [(inputs, kernel), (gradient, tf.transpose(kernel)), (tf.transpose(inputs), gradient)]
    for result, (left, right) in zip(found, factors, strict=True):
        # A thread's share of a small result may be too thin to be rounded.
        is_rounded = np.abs(result - rounded(left) @ rounded(right)) < 1e-3
        assert (is_rounded | (np.abs(result - np.float64(left) @ np.float64(right)) < 1e-3)).all()
        assert is_rounded.all() or min(rows, depth, units) < 100


def test_positions_are_not_rounded_and_nan_stays_nan():
    points, features = make_clouds("far", 1, 64)[0], np.zeros((64, 32), np.float32)
    features[5, 7] = np.nan
    with precision.use("bfloat16"):
        output = dense([tf.constant(points), tf.constant(features)], tf.eye(35)).numpy()
    assert np.isnan(output[5]).all()
    np.testing.assert_array_equal(np.delete(output[:, :3], 5, axis=0), np.delete(points, 5, axis=0))


@pytest.mark.parametrize("training", [False, True])
def test_the_policy_changes_features_and_gradients_a_little_and_centers_not_at_all(training):
    points = tf.constant(make_clouds("uniform", 2, 300))
    features = tf.constant(np.random.default_rng(0).random((2, 300, 67), np.float32))
    results = []
    for policy in ("float32", "mixed_bfloat16"):
        keras.utils.set_random_seed(0)
        encoder = pa.layers.EncoderLevel((33, 70, 41), stride=3, num_neighbors=19, num_shift_neighbors=4, dtype=policy)
        decoder = pa.layers.DecoderLevel((37, 24), dtype=policy)
        with tf.GradientTape() as tape:
            tape.watch(features)
            centers, coarse = encoder(points, features, training=training)
            output = decoder(centers, coarse, points, features, training=training)
            loss = tf.reduce_sum(tf.square(output) * features[:, :, :24])
        kernels = [each for each in encoder.weights + decoder.weights if each.name.endswith("kernel")]
        results.append([centers, output, *tape.gradient(loss, [features, *kernels])])
    errors = [np.linalg.norm(low - full) / np.linalg.norm(full) for full, low in zip(*results, strict=True)]
    assert errors[0] == 0 and 0 < errors[1] < 0.02 and min(errors[2:]) > 0 and max(errors[2:]) < 0.25
