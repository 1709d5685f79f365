import numpy as np
import tensorflow as tf

import pointasnl_tf as pa


def test_the_waves_of_each_feature_join_at_the_head_and_nowhere_before():
    network, plain = (pa.models.CompactPointASNLSegmenter(3, 2, waves, num_categories=1) for waves in (True, False))
    inputs = np.random.default_rng(0).normal(size=(2, 9, 6)).astype("float32")
    _, features, late = network.split(tf.constant(inputs))
    angles = np.concatenate([factor * inputs[..., 3:5] for factor in (4, 10, 25)], axis=2)
    np.testing.assert_array_equal(features, inputs[..., 3:5])
    expected = np.concatenate([inputs[..., 5:], np.sin(angles), np.cos(angles)], axis=2)
    np.testing.assert_allclose(np.concatenate(late, axis=2), expected, atol=1e-5)
    assert network.count_params() - plain.count_params() == 12 * network.head.units
