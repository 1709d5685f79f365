import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from pointasnl_tf.pipelines.local_heights import height_above_lowest


@given(count=st.integers(0, 60), spread=st.sampled_from([0.1, 3, 1e5]), seed=st.integers(0, 9))
def test_against_brute_force(count, spread, seed):
    points = np.random.default_rng(seed).normal(0, spread, (count, 3)).astype(np.float32)
    columns = np.floor(points[:, :2] / 2)
    is_near = (np.abs(columns[:, None] - columns) <= 1).all(axis=2)
    lowest = np.where(is_near, points[:, 2], np.inf).min(axis=1, initial=np.inf)
    np.testing.assert_array_equal(height_above_lowest(tf.constant(points), 2.0), points[:, 2] - lowest)
