"""Exports, run by a C program that holds no Python and none of our code."""

import json

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

import pointasnl_tf as pa
from pointasnl_tf.experiments.main import main
from support.c_server import RequestError, meta_graph, serve
from support.toy_shapes import toy_task

RANDOM = np.random.default_rng(0)
FEATURES = (*pa.clouds.COLOR, "intensity")


def random_cloud(count):
    points = RANDOM.random((count, 3)) * [4, 4, 2] + [700_000, 4_500_000, 0]
    columns = RANDOM.integers(2, 256, (4, count)) * [[1], [1], [1], [0.01]]
    return pa.clouds.PointCloud(points, dict(zip(FEATURES, columns, strict=True)))


def inputs(*clouds):
    features = [np.stack([cloud[name] for name in FEATURES], axis=1) for cloud in clouds]
    return {"points": np.array([cloud.xyz for cloud in clouds]), "features": np.array(features)}


@pytest.fixture(scope="module")
def task():
    return toy_task(features=FEATURES)


@pytest.fixture(scope="module")
def folder(task, tmp_path_factory):
    return task.export(tmp_path_factory.mktemp("serving"), num_votes=2)


@pytest.fixture(scope="module")
def ask(folder):
    with serve(folder) as request:
        yield request


def test_clouds_in_one_request_are_answered_apart(task, ask):
    clouds = [random_cloud(70), random_cloud(70)]
    answer = ask("probabilities", **inputs(*clouds))
    np.testing.assert_allclose(answer["probabilities"], task.probabilities(clouds, num_votes=2), atol=1e-6)
    assert answer["labels"].tolist() == [task.label(cloud, num_votes=2) for cloud in clouds]


def test_a_request_can_state_its_colour_range(ask):
    plain = inputs(random_cloud(70))
    stated = {"features": plain["features"] * [257, 257, 257, 1], "meters_per_unit": [1], "color_range": [65535]}
    answer = ask("probabilities_with_units", **plain | stated)
    np.testing.assert_allclose(answer["probabilities"], ask("probabilities", **plain)["probabilities"], atol=1e-6)


def test_the_bare_network(task, ask):
    batch = RANDOM.normal(size=(3, 11, 7)).astype(np.float32)
    np.testing.assert_allclose(ask("network", inputs=batch)["logits"], task(batch), atol=1e-5)
    with pytest.raises(RequestError, match="only finite numbers"):
        ask("network", inputs=batch * np.nan)


GOOD = inputs(random_cloud(5)) | {"meters_per_unit": [1], "color_range": [255]}


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"points": np.ones((5, 3))}, r"points must have shape \(clouds, points, 3\).*5 3"),
        ({"points": np.ones((1, 5, 3, 1))}, "points must have shape"),
        ({"points": np.ones((1, 5, 2))}, "points must have shape"),
        ({"points": [[]]}, "points must have shape"),
        (
            {"points": np.ones((0, 5, 3)), "features": np.ones((0, 5, 4)), "meters_per_unit": [], "color_range": []},
            "at least one cloud",
        ),
        ({"features": np.ones((1, 5, 3))}, r"4 columns \(red, green, blue, intensity\)"),
        ({"features": np.ones((1, 6, 4))}, "a row for each point"),
        ({"features": GOOD["features"] * 257}, "state color_range"),
        ({"features": GOOD["features"] / 255}, "state color_range"),
        ({"meters_per_unit": 1}, "one number for each cloud"),
        ({"color_range": [0]}, "color_range must be positive"),
    ],
)
def test_a_wrong_request_is_told_why(ask, wrong, message):
    with pytest.raises(RequestError, match=message):
        ask("labels_with_units", **GOOD | wrong)


def test_the_assets_describe_the_classes_and_inputs(folder):
    classes = json.loads((folder / "assets" / "classes.json").read_text())
    assert (classes["classes"][2], classes["unlabeled_id"]) == ({"id": 255, "name": "rod"}, -1)
    described = json.loads((folder / "assets" / "inputs.json").read_text())
    assert described["features"][0] == {"name": "red", "range": [0, 255]}


def test_every_signature_has_a_warm_up_request_that_it_accepts(folder, ask):
    warmed = set()
    for record in tf.data.TFRecordDataset(folder / "assets.extra" / "tf_serving_warmup_requests"):
        request = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
        signature = meta_graph(folder).signature_def[request.model_spec.signature_name]
        assert signature.method_name == "tensorflow/serving/predict"
        assert all(signature.inputs[name].dtype == tensor.dtype for name, tensor in request.inputs.items())
        ask(request.model_spec.signature_name, **{name: tf.make_ndarray(t) for name, t in request.inputs.items()})
        warmed.add(request.model_spec.signature_name)
    assert warmed == set(meta_graph(folder).signature_def) - {"__saved_model_init_op"}


def test_the_command_adds_a_version_and_replaces_none(tmp_path, capsys):
    toy_task().save(tmp_path / "model.keras")
    (tmp_path / "serving" / "9" / "variables").mkdir(parents=True)
    command = ["export", "--model_path", str(tmp_path / "model.keras"), "--export_dir"]
    assert main([*command, str(tmp_path / "serving")]) == 0
    assert main([*command, str(tmp_path / "serving" / "9")]) == 1
    assert "9 exists" in capsys.readouterr().err
    assert sorted(path.name for path in (tmp_path / "serving").iterdir()) == ["10", "9"]
    assert list(meta_graph(tmp_path / "serving" / "10").signature_def["serving_default"].inputs) == ["points"]
