import keras
import numpy as np
import pytest
import tensorflow as tf

from pointasnl_tf.training.optimizers import Adam


@pytest.mark.parametrize(
    "options", [{}, {"weight_decay": 0.1, "global_clipnorm": 0.5, "epsilon": 1e-2}, {"clipvalue": 0.1}]
)
def test_adam_matches_keras(options):
    results = []
    for cls in (Adam, keras.optimizers.Adam):
        rng = np.random.default_rng(0)
        variables = [keras.Variable(rng.standard_normal(shape), dtype="float32") for shape in [(3, 2), ()]]
        optimizer = cls(keras.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5), **options)
        for _ in range(5):
            optimizer.apply([tf.constant(rng.standard_normal(v.shape), tf.float32) for v in variables], variables)
        results.append([variable.numpy() for variable in (*variables, *optimizer.variables)])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)
