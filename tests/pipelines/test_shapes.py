import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from pointasnl_tf.pipelines.augmentation import rotation
from pointasnl_tf.pipelines.shapes import ShapeAugmentation, fit_shape, vote_view, with_noise

RANDOM = np.random.default_rng(0)
SHAPE = tf.constant(RANDOM.normal(size=(64, 6)), tf.float32)


def fit_with_row_numbers(points, num_points, **kwargs):
    fitted = fit_shape(tf.constant(points), tf.range(len(points), dtype=tf.float32)[:, None], num_points, **kwargs)
    return fitted.numpy()[:, :3], fitted.numpy()[:, 3].astype(int)


@given(st.integers(2, 300), st.booleans())
def test_a_shape_lands_in_the_unit_ball_with_its_features(size, farthest):
    points = np.random.default_rng(size).normal(size=(size, 3)) + np.array([700_000, 4_500_000, 0])
    fitted, rows = fit_with_row_numbers(points, 32, farthest=farthest)
    centered = points[rows] - points[rows].mean(axis=0)
    np.testing.assert_allclose(fitted, centered / np.linalg.norm(centered, axis=1).max(), atol=1e-6)
    assert len(set(rows)) == min(size, 32)


def test_points_in_scan_order_are_taken_from_all_over():
    _, rows = fit_with_row_numbers(RANDOM.normal(size=(100 * 100, 3)), 100)
    assert len(set(rows // 100)) == 100
    assert len(set(rows % 100)) > 80


def test_nan_rows_are_skipped_and_equal_points_stay_finite():
    fitted, rows = fit_with_row_numbers(np.array([[np.nan, 0, 0], [0.1, 0.2, 0.3], [0.1, 0.2, 0.3]]), 7)
    assert set(rows) == {1, 2}
    assert not fitted.any()


@pytest.mark.parametrize("axis", range(3))
def test_rotation_agrees_with_scipy(axis):
    np.testing.assert_allclose(rotation(0.7, axis), Rotation.from_euler("xyz"[axis], 0.7).as_matrix().T, atol=1e-6)


@pytest.mark.parametrize(("stretch", "mirror"), [(False, False), (True, False), (True, True)])
def test_normals_stay_normal_to_their_surface(stretch, mirror):
    normal = np.array([1, 2, 2]) / 3
    points = np.cross(RANDOM.normal(size=(64, 3)), normal)
    shape = tf.constant(np.hstack([points, np.tile(normal, (64, 1))]), tf.float32)
    augment = ShapeAugmentation(turn_axis=1, stretch=stretch, normal_column=3, mirror=mirror)
    for result in (augment(shape, 0, number).numpy() for number in range(6)):
        np.testing.assert_allclose((result[:, :3] - result[0, :3]) @ result[0, 3:], 0, atol=1e-5)
        assert np.linalg.norm(result[0, 3:]) == pytest.approx(1, abs=1e-5)
        assert np.abs(result[0, 3:] - normal).max() > 0.01


def test_the_release_augmentation_keeps_to_its_ranges():
    shape = tf.concat([SHAPE[:, :3], SHAPE[:, :3]], axis=1)  # The features remember the positions.
    augment = tf.function(lambda number: ShapeAugmentation()(shape, 0, number))
    scales, shifts, kept = [], [], []
    for result in (augment(tf.constant(number)).numpy() for number in range(200)):
        scale, shift = np.polyfit(result[:, 3], result[:, 0], 1)
        scales.append(scale), shifts.append(shift), kept.append(len(np.unique(result, axis=0)) / 64)
    np.testing.assert_allclose([min(scales), max(scales)], [0.8, 1.25], atol=0.02)
    np.testing.assert_allclose([min(shifts), max(shifts)], [-0.1, 0.1], atol=0.01)
    assert np.mean(kept) == pytest.approx(1 - 0.875 / 2, abs=0.06)


def test_votes_differ_in_scale_and_order():
    views = [vote_view(SHAPE[None], vote).numpy()[0] for vote in range(3)]
    assert len({np.abs(view[:, :3]).max() for view in views}) == 3
    assert len({view[:, 3].tobytes() for view in views}) == 3
    assert len({np.sort(view[:, 3]).tobytes() for view in views}) == 1


@pytest.mark.parametrize("count", [1, 10])
def test_noise_moves_that_many_points_into_the_cube(count):
    noisy = with_noise(SHAPE, count, 4).numpy()
    moved = (noisy != SHAPE.numpy()).any(axis=1)
    assert moved.sum() == count
    assert np.abs(noisy[moved, :3]).max() <= 1
