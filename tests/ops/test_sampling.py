import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from pointasnl_tf import ops
from pointasnl_tf.ops.sampling import random_sample
from support.clouds_for_ops import KINDS, clouds, make_clouds, squared_distances


def sample_literally(points, count):
    samples = np.zeros((len(points), count), np.int32)
    distances = np.full(points.shape[:2], np.inf, np.float32)
    for i in range(1, count):
        last = np.take_along_axis(points, samples[:, i - 1, None, None], axis=1)
        distances = np.minimum(distances, squared_distances(points, last)[:, 0])
        samples[:, i] = distances.argmax(axis=1)
    return samples


@given(points=clouds, count=st.integers(0, 40))
def test_matches_the_literal_algorithm(form, points, count):
    with form():
        np.testing.assert_array_equal(ops.farthest_point_sample(points, count), sample_literally(points, count))


@pytest.mark.parametrize("kind", KINDS)
def test_pruning_changes_nothing_on_large_clouds(kind):
    points = make_clouds(kind, 1, 20_001)
    np.testing.assert_array_equal(ops.farthest_point_sample(points, 400), sample_literally(points, 400))


def test_repeats_the_first_point_once_all_are_taken(form):
    with form():
        samples = ops.farthest_point_sample([[[0.0, 0, 0], [1, 0, 0], [3, 0, 0]]], 5)
    assert samples.numpy().tolist() == [[0, 2, 1, 0, 0]]


def test_empty_batch(form):
    with form():
        assert ops.farthest_point_sample(np.zeros((0, 9, 3), "float32"), 4).shape == (0, 4)


def test_random_samples_take_every_point_before_any_twice():
    samples = random_sample(tf.zeros([2, 5, 3]), 7, tf.constant([1, 2])).numpy()
    assert sorted(samples[1, :5]) == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(samples[:, 5:], samples[:, :2])
