"""The recipe for airborne surveys, and what it needs of a task: optional fields and a wide terrain."""

import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.pipelines import Encoding, Feature, GridCrops
from pointasnl_tf.workflows import airborne
from pointasnl_tf.workflows.airborne_views import ANY_NOISE, RETURNS, Views, read_survey
from support.scans import write_las
from support.toy_scenes import toy_segmenter
from support.villages import village, write_village


def test_a_survey_is_put_into_the_recipes_classes(tmp_path):
    ids = np.array([1, 2, 3, 4, 7, 9, 17, 30], np.uint8)
    write_las(tmp_path / "a.las", village().xyz[:8], classification=ids)
    labels = read_survey(tmp_path / "a.las").labels
    assert labels.tolist() == [1, 2, 0, 4, ANY_NOISE, 2, 17, 30]
    assert airborne.CLASSES.indices(labels, with_sets=True).tolist() == [0, 1, -1, 2, 8, 1, -1, 6]


def test_a_small_survey_is_shown_more_often_and_each_view_depends_on_its_number_alone(tmp_path):
    write_village(tmp_path / "small.las", side=30)
    write_village(tmp_path / "large.las", side=90)
    views = Views([tmp_path / "small.las", tmp_path / "large.las"], 0, 0.4, seed=0)
    counts = [sum(path.stem == name for path, _ in views.pieces) for name in ("small", "large")]
    assert 2 < counts[0] / counts[1] < 4
    first, second, _ = views[0], views[1], views[-1]
    np.testing.assert_array_equal(views[0].xyz, first.xyz)
    assert not np.allclose(first.xyz[:100], second.xyz[:100])


def test_optional_fields_may_be_missing_from_a_cloud_an_array_or_adjoining_files(tmp_path):
    features = tuple(Feature(name, 1.0, optional=True) for name in RETURNS)
    task = toy_segmenter(
        GridCrops(0.4, 256, upright=True), Encoding(features, "center", 0.1, terrain=True), recipe="quick"
    )
    xyz = village(side=15).xyz
    zeros = task.labeling(np.column_stack([xyz, np.zeros((len(xyz), 2))])).confidence
    for cloud in (xyz, pa.clouds.PointCloud(xyz)):
        np.testing.assert_array_equal(task.labeling(cloud).confidence, zeros)
    for name, shift in (("a", 0), ("b", 15)):
        pa.clouds.write(tmp_path / f"{name}.ply", pa.clouds.PointCloud(xyz + np.array([shift, 0, 0])))
    assert len(pa.tasks.predict_files(task, tmp_path, tmp_path / "out").written) == 2
    labelled = pa.clouds.PointCloud(xyz, dict.fromkeys(RETURNS, np.ones(len(xyz))))
    labelled = labelled.with_fields(label=np.full(len(xyz), task.classes.ids[0]))
    inputs = next(iter(task.training_stream([labelled]).batches(100)))[0].numpy()
    assert 0.05 < (inputs[..., 3:5] == -1).all(axis=(1, 2)).mean() < 0.3


@pytest.mark.slow
def test_the_recipe_trains_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(airborne, "_EPOCH_CROPS", 120)
    for seed in range(2):
        write_village(tmp_path / f"{seed}.las", seed, side=60)
    settings = {"data": [tmp_path], "val_files": ["1*"], "landscapes": 1, "log_dir": tmp_path / "run"}
    for epochs in (1, 2):
        task = pa.workflows.train_airborne(pa.workflows.AirborneConfig.load(**settings, epochs=epochs))
    assert task.score([village(5)]).mean_iou > 0.85
    assert pa.tasks.load(tmp_path / "run/latest_model.keras").provenance.progress["step"] == 60


def test_the_recipe_goes_on_from_a_model_at_a_lower_rate():
    pretrained = pa.tasks.load_pretrained("airborne")
    task = airborne._new_task(pretrained)
    np.testing.assert_array_equal(task.label(village(1, side=30)), pretrained.task.label(village(1, side=30)))
    assert task.recipe.learning_rate < airborne._new_task().recipe.learning_rate


def test_a_validation_pattern_that_matches_nothing_is_refused(tmp_path):
    write_village(tmp_path / "a.las", side=15)
    with pytest.raises(pa.InputError, match="matches no file"):
        pa.workflows.train_airborne(pa.workflows.AirborneConfig.load(data=[tmp_path], val_files="b*"))
