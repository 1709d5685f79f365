import numpy as np
import pytest
from scipy.spatial import KDTree

import pointasnl_tf as pa
from pointasnl_tf.experiments.main import main
from support.toy_parts import CATEGORIES, toy_part_shape
from support.toy_parts import CLASSES as PARTS
from support.toy_scenes import CLASSES, GRID, toy_scene, toy_segmenter


@pytest.fixture(scope="module")
def task():
    return pa.tasks.ShapeClassifier(pa.models.PointASNLClassifier(3, 0), CLASSES, num_points=600)


def test_an_explanation_holds_what_the_level_computes(task):
    shape = toy_part_shape("mug", 700)
    found = pa.tasks.explain(task, shape, level=2, noise=10)
    levels = task.network.encode(found.cloud[None], found.cloud[None])
    np.testing.assert_allclose(found.points, levels[1][0][0], atol=1e-6)
    np.testing.assert_allclose(found.centers, levels[2][0][0], atol=1e-6)
    distances = np.linalg.norm(found.points[found.neighbors] - found.samples[:, None], axis=2)
    np.testing.assert_allclose(distances, KDTree(found.points).query(found.samples, 64)[0], atol=1e-5)
    np.testing.assert_allclose(found.attention.sum(axis=1), 1, atol=1e-5)
    assert found.attention[5, found.attended(5)].min() == np.sort(found.attention[5])[-64]
    assert (found.cloud != pa.tasks.explain(task, shape).cloud).any(axis=1).sum() == 10
    with pytest.raises(ValueError, match="no centre 128"):
        found.attended(128)


def test_scenes_and_parts_need_no_labels():
    network = pa.models.DeepPointASNLSegmenter(3, 0, adaptive_sampling=False)
    scenes, cloud = pa.tasks.SceneSegmenter(network, CLASSES, GRID, pa.pipelines.Encoding()), toy_scene(600).xyz
    found = pa.tasks.explain(scenes, cloud, crop=1)
    assert found.attention.shape == (32, 256)
    np.testing.assert_array_equal(found.centers, found.samples)
    parts = pa.tasks.PartSegmenter(pa.models.PointASNLPartSegmenter(4, 0, 3), PARTS, CATEGORIES, num_points=128)
    assert pa.tasks.explain(parts, cloud).attention.shape == (32, 128)
    with pytest.raises(ValueError, match="a ToySegmenter lacks"):
        pa.tasks.explain(toy_segmenter(), cloud)


def test_the_command_writes_both_pictures(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pa.tasks, "load", lambda path: task)
    pa.clouds.write("shape.ply", toy_part_shape("mug", 700))
    assert main(["explain", "--model_path=run", "--input=shape.ply", "--noise_points=50", "--centers=7"]) == 0
    assert sorted(path.name for path in (tmp_path / "dump").iterdir()) == ["attention.png", "shift.png"]
