import dataclasses
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.pipelines import Blocks, Encoding, Feature, GridCrops
from support.toy_scenes import BLOCKS, GRID, toy_scene, toy_segmenter

SCENES = [toy_scene(3000, 0), toy_scene(900, 1, side=1.5), toy_scene(40, 2)]


def take(stream, count, **where):
    return [values.numpy() for values in next(iter(stream.batches(count, **where)))]


@pytest.mark.parametrize(
    "cropping",
    [
        dataclasses.replace(BLOCKS, min_occupancy=0.001),
        dataclasses.replace(GRID, radius=0.5, center_noise=0.35),
        dataclasses.replace(GRID, centers="uniform", buffer=32),
    ],
)
def test_samples_depend_on_their_number_alone_and_keep_labels_with_features(cropping):
    stream = toy_segmenter(cropping).training_stream(SCENES, seed=3)
    inputs, labels = take(stream, 150)  # Beyond the first sweep.
    later_inputs, later_labels = take(stream, 20, start=90, stride=3)
    np.testing.assert_array_equal(later_inputs, inputs[90::3])
    np.testing.assert_array_equal(later_labels, labels[90::3])
    assert inputs.shape == (150, 256, 6)
    assert len(np.unique(inputs[:, 0, 0])) > 120
    assert (labels >= 0).mean() > 0.6
    np.testing.assert_array_equal(inputs[..., 3:].argmax(axis=-1)[labels >= 0], labels[labels >= 0])


def test_a_blocks_context_has_no_label_and_unlabelled_blocks_are_avoided():
    cloud = toy_scene(6000, side=4.0)
    cloud = cloud.with_fields(label=np.where(cloud.xyz[:, 0] < 2, 0, 255), x_=cloud.xyz[:, 0], y_=cloud.xyz[:, 1])
    task = toy_segmenter(Blocks(0.8, 0.3, 256), Encoding(("x_", "y_"), "unit_ball"))
    inputs, labels = take(task.training_stream([cloud]), 30)
    np.testing.assert_allclose(np.linalg.norm(inputs[..., :3], axis=-1).max(axis=1), 1, rtol=1e-5)
    assert ((inputs[..., 3] < 2).mean(axis=1) > 0.6).mean() > 0.9
    assert np.ptp(inputs[..., 3:], axis=1).max() == pytest.approx(1.4, abs=0.02)
    cores = [np.ptp(block[known >= 0, 3:], axis=0) for block, known in zip(inputs, labels, strict=True) if 0 in known]
    assert np.max(cores) == pytest.approx(0.8, abs=0.02)


def test_potentials_spread_balls_by_area_and_not_by_points():
    random = np.random.default_rng(0)
    dense, sparse = random.random((16_000, 3)) * [4, 4, 0], random.random((4000, 3)) * [4, 4, 0] + [4, 0, 0]
    xyz = np.vstack([dense, sparse])
    cloud = pa.clouds.PointCloud(xyz, {"x_": xyz[:, 0], "label": np.zeros(len(xyz))})
    task = toy_segmenter(GridCrops(0.005, 512, radius=1.0), Encoding(("x_",)))
    inputs, _ = take(task.training_stream([cloud]), 150)
    assert 0.38 < (inputs[..., 3].mean(axis=1) > 4).mean() < 0.62  # Random points would give 0.2.


def test_the_modern_recipe_drops_colour_in_a_fifth_of_the_crops():
    task = toy_segmenter(encoding=Encoding((*pa.clouds.COLOR, "label"), height=True), recipe="modern")
    inputs, _ = take(task.training_stream(SCENES[:1]), 200)
    assert 0.1 < (inputs[..., 3:6] == 0).all(axis=(1, 2)).mean() < 0.3
    assert inputs[..., 6].any(axis=1).mean() > 0.95
    np.testing.assert_array_equal(inputs[..., 7], inputs[..., 2])


def test_frames_and_feature_scaling():
    points = np.random.default_rng(0).uniform([10, 20, 30], [11, 21, 31], (50, 3))
    values = tf.constant(points[:, :1], tf.float32)

    def encode(frame):
        encoding = Encoding((Feature("a", offset=10, scale=3),), frame, scale=2.0, height=True)
        return encoding.inputs(encoding.positions(points, points[7]), values).numpy()

    height = points[:, 2] - points[:, 2].min()
    np.testing.assert_allclose(encode("sensor")[:, :3], 2 * points, atol=1e-4)
    np.testing.assert_allclose(encode("center")[:, :3], 2 * (points - points[7]), atol=1e-4)
    expected = np.column_stack([2 * (points - points[7])[:, :2], 2 * height, 3 * (points[:, 0] - 10), 2 * height])
    np.testing.assert_allclose(encode("floor"), expected, atol=1e-4)


def test_scenes_are_read_from_nameless_files(tmp_path):
    task = toy_segmenter(encoding=Encoding())
    task.scratch_dir = tmp_path
    batches = task.dataset(SCENES, training=True, batch_size=2)
    assert not list(tmp_path.iterdir())
    assert next(iter(batches))[0].shape == (2, 256, 3)
    assert not Path("/proc/self/maps").exists() or str(tmp_path) in Path("/proc/self/maps").read_text()
    assert "PyFunc" not in str(batches._as_serialized_graph().numpy())


def test_the_survey_augmentation_adds_sparse_parts_until_they_have_as_many_cells_as_the_cloud():
    # A fifth of the points fills half of the cells, so two parts are added and not five.
    task = toy_segmenter(GridCrops(0.1, 64), Encoding(frame="center", terrain=True), recipe="quick")
    cloud = toy_scene(12_000)
    num_crops = 4 * len(pa.ops.grid_subsample(cloud.xyz + 0.05, 0.1).points) / 64
    assert 1.8 < task.training_stream([cloud]).epoch_size / num_crops < 2.6
