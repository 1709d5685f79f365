import keras
import numpy as np
import pytest

from pointasnl_tf import layers

ROWS = np.random.default_rng(0).standard_normal((5, 3), np.float32) + 2


@pytest.mark.parametrize("unbiased", [False, True])
def test_moving_statistics_follow_the_momentum(unbiased):
    unit = layers.Unit(4, unbiased=unbiased)
    unit.build(ROWS.shape)
    layers.set_momentum(unit, 0.25)
    unit(ROWS, training=True)
    values = ROWS @ unit.kernel.numpy()
    expected = [0.75 * values.mean(0), 0.25 + 0.75 * values.var(0, ddof=unbiased)]
    np.testing.assert_allclose(unit.moving_mean_variance, expected, rtol=1e-5)


def test_an_empty_batch_or_a_frozen_unit_moves_nothing():
    unit = layers.Unit(4)
    unit(ROWS[:0], training=True)
    unit.trainable = False
    np.testing.assert_array_equal(unit(ROWS, training=True), unit(ROWS))
    np.testing.assert_array_equal(unit.moving_mean_variance, [[0] * 4, [1] * 4])


def test_point_conv_starts_with_the_releases_fans():
    cell = layers.PointConv((64, 128))
    cell.build((None, None, 3), (None, None, 3), (None, None, 3), (None, None, None))
    assert np.abs(cell.project.kernel).max() == pytest.approx(np.sqrt(6 / (32 * 64 + 128 * 64)), rel=1e-3)


def test_dropout_resumes_from_its_saved_step(tmp_path):
    model = keras.Sequential([keras.Input((50,)), layers.Dropout(0.5)])
    ones = np.ones((2, 50))
    first = model(ones, training=True)
    model.save(tmp_path / "model.keras")
    second = model(ones, training=True)
    assert np.any(first != second)
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "model.keras")(ones, training=True), second)
    np.testing.assert_array_equal(model(ones), ones)


def test_the_papers_repulsion():
    centers = np.random.default_rng(0).uniform(0, 0.1, (2, 9, 3)).astype("float32")
    squared = np.sort(np.square(centers[:, None] - centers[:, :, None]).sum(axis=3))[:, :, 1:5]
    assert float(layers.paper_repulsion_loss(centers)) == pytest.approx(np.exp(-squared / 0.03**2).sum(2).mean(), 1e-5)
