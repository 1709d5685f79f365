"""A few wrong points or values leave the other labels alone, also in a model that version 0.3.0 stored."""

import numpy as np
import pytest
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.pipelines.low_noise import is_low_noise
from support.scans import write_las
from support.toy_scenes import ToySegmenter
from support.villages import GROUND, village

TILE = village(9)
ON_GROUND = np.flatnonzero(TILE.labels == GROUND)


@pytest.fixture(scope="module")
def task(stored):
    return pa.tasks.load(stored / "runs/own_scenes")


@pytest.fixture(scope="module")
def clean(task):
    return task.label(TILE)


def with_strays(count, depth, spread=1):
    cloud = TILE.select(np.r_[np.arange(len(TILE)), ON_GROUND[:count]])
    strays = cloud.xyz[len(TILE) :]
    strays[:] = strays[0] + spread * (strays - strays[0]) - (0, 0, depth)
    return cloud


@pytest.mark.parametrize(("count", "depth", "spread"), [(5, 30, 1), (20, 10, 1), (5, 2, 1), (8, 30, 0.01), (1, 1e4, 1)])
def test_points_under_the_ground(task, clean, count, depth, spread):
    labels = task.label(with_strays(count, depth, spread))
    assert (labels[: len(TILE)] != clean).mean() < 0.005 and (labels[len(TILE) :] == task.classes.unlabeled_id).all()


def test_the_graph_that_is_exported_leaves_them_out_too(task, clean):
    cloud = with_strays(5, 30)
    indices, _ = tf.function(task.predict_points, autograph=False)(cloud.xyz, cloud.features(task.features))
    assert (task.classes.ids_at(indices.numpy())[: len(TILE)] != clean).mean() < 0.005


@pytest.mark.parametrize("suffix", [".laz", ".ply"])
def test_noise_classes_are_not_shown_and_keep_their_class(task, clean, tmp_path, suffix):
    cloud = with_strays(2000, 5)  # Too many to pass for strays.
    classes = np.r_[np.ones(len(TILE), int), np.resize([7, 18], 2000)]
    write_las(tmp_path / "a.laz", cloud.xyz, **dict(cloud.fields) | {"classification": classes})
    pa.tasks.predict_files(task, tmp_path / "a.laz", tmp_path / f"b{suffix}")
    labels = pa.clouds.read(tmp_path / f"b{suffix}")["classification" if suffix == ".laz" else "prediction"]
    assert (labels[: len(TILE)] != clean).mean() < 0.005 and (labels[len(TILE) :] == classes[len(TILE) :]).all()


def test_a_model_with_a_class_for_low_noise_gives_it(tmp_path):
    cloud = with_strays(5, 30)
    path = write_las(tmp_path / "a.laz", cloud.xyz, classification=np.r_[TILE.labels, [7] * 5])
    labeling = pa.tasks.SceneSegmenter.from_clouds([path], make_network=ToySegmenter).labeling(
        cloud, probabilities=True
    )
    assert (labeling.ids[-5:] == 7).all() and (labeling.probabilities[-5:] == [0, 0, 0, 1]).all()


@pytest.mark.parametrize(("name", "count"), [("intensity", 10), ("red", 1)])
def test_saturated_values(task, clean, name, count):
    values = TILE[name].astype(np.uint16)
    values[ON_GROUND[:count]] = 65535
    assert (task.label(TILE.with_fields(**{name: values})) != clean).mean() < 0.005


def test_pits_slopes_and_scarce_ground_under_trees_are_no_noise():
    random = np.random.default_rng(0)
    x, y = random.uniform(0, 60, (2, 30_000))
    surfaces = {
        "pit": -2.0 * ((abs(x - 30) < 1.5) & (abs(y - 30) < 1.5)),
        "slope": x + 0.5 * y,
        "cliff": 20.0 * (x > 31),
        "forest": np.where(random.random(30_000) < 0.005, 0, random.uniform(12, 25, 30_000)),
    }
    for name, z in surfaces.items():
        assert is_low_noise(tf.constant(np.column_stack([x, y, z]), tf.float32), 0.35).numpy().sum() == 0, name


def test_the_real_stray_of_a_survey_is_found(real_data):
    cloud = pa.clouds.read(real_data / "airborne/train/fr_689_6735_shed.laz")
    found = is_low_noise(tf.constant(cloud.xyz - cloud.xyz[0], tf.float32), 0.2).numpy()
    assert found[cloud.xyz[:, 2].argmin()] and set(cloud.labels[found]) == {7}
