"""The airborne model that comes with the package, on generated landscapes that it was not trained on."""

import importlib.resources

import numpy as np
import pytest
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.clouds.units import Unit
from pointasnl_tf.data_prep.landscapes import landscape
from pointasnl_tf.experiments.benchmarks.airborne import iou
from pointasnl_tf.experiments.benchmarks.other_surveys import CHANGES
from pointasnl_tf.experiments.main import main
from pointasnl_tf.tasks import blocks
from pointasnl_tf.workflows.config import DeviceSettings
from pointasnl_tf.workflows.devices import with_precision
from support.scans import MAP_ORIGIN, write_las

TILE = landscape(0, "village", density=10, side=90)


@pytest.fixture(scope="module")
def task():
    return pa.tasks.from_pretrained("airborne")


def test_it_is_small_and_gives_standard_classes(task):
    assert len((importlib.resources.files("pointasnl_tf") / "weights/airborne.keras").read_bytes()) < 4_000_000
    assert task.classes.ids == (1, 2, 5, 6, 7, 18)
    with pytest.raises(pa.InputError, match="no ready-made model 'indoor', only airborne"):
        pa.tasks.from_pretrained("indoor")


@pytest.mark.parametrize("change", ["As it is", "A slope of 30%", "A fifth of the points"])
def test_it_finds_ground_vegetation_and_buildings(task, change):
    cloud = CHANGES[change](TILE)
    assert (iou(cloud, task.label(cloud)) > [95, 85, 88]).all()


def test_it_needs_no_returns(task):
    assert (iou(TILE, task.label(TILE.xyz)) > [95, 85, 88]).all()


def test_thick_noise_is_found_and_changes_few_other_labels(task):
    noisy, random = TILE.select(np.arange(len(TILE))), np.random.default_rng(0)
    low, high = random.choice(np.flatnonzero(TILE.labels == 2), (2, 150), replace=False)
    noisy.xyz[low, 2] -= random.uniform(3, 30, len(low))
    noisy.xyz[high, 2] += random.uniform(50, 150, len(high))
    labels = task.label(noisy)
    assert (labels[low] == 7).mean() > 0.9 and (labels[high] == 18).mean() > 0.9
    assert (np.delete(labels != task.label(TILE), [*low, *high])).mean() < 0.005


def test_a_wooded_hillside_on_its_side_and_surveys_in_unstated_feet_are_refused(task):
    with pytest.raises(pa.InputError, match=r"as if it were in feet.*`unit`"):
        task.label(CHANGES["Feet, not stated"](landscape(12, "city", density=4, side=100)))
    with pytest.raises(pa.InputError, match="`up=y`"):
        task.label(CHANGES["y up"](landscape(1, "mountain", density=4, side=150)))
    with pytest.raises(pa.InputError, match=r"not at the model's scale.*`unit`"):
        task.label(CHANGES["Feet, not stated"](landscape(2, "country", density=0.25, side=200)))


def test_a_large_cloud_gets_the_same_labels_in_blocks(task, monkeypatch):
    cloud = landscape(4, "industry", density=1.5, side=300)
    cloud.xyz[:3] += [[5000, 0, 0], [0, -1e6, 0], [np.nan, 0, 0]]
    west, east = cloud.select(~(cloud.xyz[:, 0] > 240)), cloud.select(cloud.xyz[:, 0] > 240)
    west.xyz, west.unit = west.xyz / 0.3048, Unit.named("ft")
    whole = task.labeling(west, context=[east], probabilities=True)
    monkeypatch.setattr(blocks, "MAX_POINTS", 60_000)
    cut = task.labeling(west, context=[east])
    np.testing.assert_array_equal(cut.indices < 0, whole.indices < 0)
    assert (cut.ids != whole.ids).mean() < 0.001 and 0 < abs(cut.probabilities - whole.probabilities).mean() < 1e-3


def test_bfloat16_changes_few_labels_and_is_saved_with_a_model(task, tmp_path):
    low = with_precision(task, DeviceSettings.load(precision="bfloat16"))
    low.save(tmp_path / "low.keras")
    found, expected = pa.tasks.load(tmp_path / "low.keras").labeling(TILE), task.labeling(TILE)
    assert task.network.compute_dtype == "float32" and (found.ids != expected.ids).mean() < 0.002
    assert (found.confidence != expected.confidence).any() == pa.ops.has_bfloat16()


def test_a_real_survey_scores_as_the_model_card_says(task, real_data):
    cloud = pa.clouds.read(real_data / "airborne/test/nl_delft_south.laz")
    ground, _, building = iou(cloud, task.label(cloud))
    assert (ground, building) == pytest.approx((99.8, 92.7), abs=0.15)


def test_predict_and_the_export_give_the_same_labels(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    part = TILE.select((TILE.xyz[:, :2] < 40).all(axis=1))
    returns = {name: part[name] for name in ("return_number", "number_of_returns")}
    write_las(tmp_path / "airborne/a.laz", part.xyz + MAP_ORIGIN, **returns)
    predict = "predict --pretrained airborne --input airborne --output labelled"
    assert main([*predict.split(), "--model_path", "run"]) == 1 and "Give one of them" in capsys.readouterr().err
    assert main(predict.split()) == 0
    assert main(["export", "--pretrained", "airborne", "--export_dir", "serving"]) == 0
    cloud = pa.clouds.read("labelled/a.laz")
    features = cloud.features(list(returns)).astype(np.float64)
    served = tf.saved_model.load("serving/1").signatures["serving_default"]
    labels = served(points=cloud.xyz[None], features=features[None])["labels"].numpy()[0]
    assert {2, 5} <= set(labels) and (labels == cloud["classification"]).mean() > 0.9995
