import numpy as np
import pytest
import tensorflow as tf

from pointasnl_tf import pipelines
from pointasnl_tf.pipelines.seeds import ordered_sample, seed_for


@pytest.mark.parametrize("size", [1, 2, 16, 17, 100])
def test_each_pass_takes_every_item_once(size):
    passes = np.array([pipelines.shuffled_index(3, number, size) for number in range(2 * size)]).reshape(2, size)
    assert (np.sort(passes) == np.arange(size)).all()
    assert size < 16 or (passes[0] != passes[1]).mean() > 0.5


def test_a_size_just_past_a_power_of_two():
    size = 2**16 + 1
    pass_ = tf.data.Dataset.range(size).map(lambda number: pipelines.shuffled_index(0, number, size)).batch(size)
    assert (np.sort(pass_.get_single_element()) == np.arange(size)).all()


def test_seed_number_and_purpose_each_change_the_draw():
    cases = [(0, 0, "a"), (1, 0, "a"), (0, 1, "a"), (0, 0, "b")]
    assert len({float(tf.random.stateless_uniform([], pipelines.seed_for(*case))) for case in cases}) == 4


@pytest.mark.parametrize("size", [1, 7, 50, 200])
def test_an_ordered_sample_rises_and_starts_over_if_it_runs_out(size):
    samples = np.array([ordered_sample(tf.constant(size), 50, seed_for(0, number, "test")) for number in range(60)])
    assert (np.diff(samples[:, :size]) > 0).all()
    np.testing.assert_array_equal(samples, samples[:, np.arange(50) % size])
    assert set(samples.ravel()) == set(range(size))
