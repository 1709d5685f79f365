import json
import zipfile

import keras
import numpy as np
import pytest

import pointasnl_tf as pa
from support.toy_shapes import CLASSES, ToyClassifier, toy_shapes, toy_task

UNSEEN = toy_shapes(30, seed=1)


@pytest.fixture(scope="module")
def trained():
    task = toy_task()
    task.compile()
    task.fit(task.dataset(toy_shapes(60), training=True), epochs=8, verbose=0)
    return task


def test_it_learns_and_answers_in_the_users_ids(trained):
    assert [trained.label(shape) for shape, _ in UNSEEN[:6]] == [0, 7, 255, 0, 7, 255]
    accuracy = trained.score(UNSEEN).accuracy
    assert accuracy > 0.9
    assert trained.evaluate(trained.dataset(UNSEEN), return_dict=True, verbose=0)["accuracy"] == pytest.approx(accuracy)


def augmented_copies(recipe="modern", **changes):
    """200 samples of one shape of 32 points, whose features are its positions before the augmentation."""
    points = np.random.default_rng(0).random((32, 3))
    task = toy_task(recipe, features=("a", "b", "c"), **changes)
    samples, _ = next(iter(task.dataset([(np.hstack([points, points]), 0)], training=True, batch_size=200)))
    return samples.numpy()


@pytest.mark.parametrize("is_on", [False, True])
def test_a_recipe_can_mirror_shapes(is_on):
    samples = augmented_copies(mirror=is_on)
    centered = samples - samples.mean(axis=1, keepdims=True)
    is_mirrored = (centered[..., :3] * centered[..., 3:]).sum(axis=1) < -1e-6
    assert is_mirrored.mean(axis=0) == pytest.approx([0.5 * is_on, 0, 0], rel=0.2)


@pytest.mark.parametrize(
    ("recipe", "drop_points", "drops"),
    [("modern", None, False), ("modern", True, True), ("release", None, True), ("release", False, False)],
)
def test_points_are_dropped_as_asked_or_else_as_the_augmentation_does(recipe, drop_points, drops):
    samples = augmented_copies(recipe, drop_points=drop_points)
    kept = np.mean([len(np.unique(sample, axis=0)) / 32 for sample in samples])
    assert kept == pytest.approx(1 - drops * 0.875 / 2, abs=0.06)


def test_answers_do_not_depend_on_the_batch_or_the_place(trained):
    shapes = [shape for shape, _ in UNSEEN[:5]]
    alone = trained.probabilities([pa.clouds.PointCloud(shapes[2] * 1000 + [700_000, 4_500_000, 0])], num_votes=3)
    np.testing.assert_allclose(trained.probabilities(shapes, num_votes=3)[2], alone[0], atol=1e-5)
    assert np.abs(alone - trained.probabilities(shapes[2:3])).max() > 1e-4


def test_a_shape_with_another_upward_axis_is_turned(trained):
    shape = UNSEEN[2][0]
    lying = shape[:, [0, 2, 1]] * [1, 1, -1]
    np.testing.assert_allclose(trained.probabilities([lying], up="y"), trained.probabilities([shape]), atol=1e-5)


def test_a_mesh_is_sampled_on_its_faces():
    task = toy_task(features=pa.clouds.NORMAL)
    mesh = pa.clouds.PointCloud(np.eye(3), faces=np.array([[0, 1, 2]]))
    (inputs,), _ = next(iter(task.dataset([(mesh, 0)])))
    assert len(np.unique(inputs, axis=0)) == 32
    np.testing.assert_allclose(inputs[:, 3:], 3**-0.5, rtol=1e-6)


def test_a_saved_task_loads_with_its_optimiser(trained, tmp_path):
    trained.save(tmp_path / "task.keras")
    loaded = keras.saving.load_model(tmp_path / "task.keras")
    assert (loaded.classes, loaded.recipe) == (trained.classes, trained.recipe)
    np.testing.assert_array_equal(loaded.probabilities([UNSEEN[0][0]]), trained.probabilities([UNSEEN[0][0]]))
    assert float(loaded.optimizer.learning_rate) == float(trained.optimizer.learning_rate)
    for restored, original in zip(loaded.optimizer.variables, trained.optimizer.variables, strict=True):
        np.testing.assert_array_equal(restored, original)


def test_newer_cut_off_and_missing_files_are_named(trained, tmp_path):
    trained.save(tmp_path / "task.keras")
    with zipfile.ZipFile(tmp_path / "task.keras") as old, zipfile.ZipFile(tmp_path / "newer.keras", "w") as new:
        config = json.loads(old.read("config.json"))
        config["config"]["format_version"] += 1
        new.writestr("config.json", json.dumps(config))
    (tmp_path / "cut.keras").write_bytes((tmp_path / "task.keras").read_bytes()[:999])
    for name, cause in [("newer", "newer pointasnl-tf"), ("cut", "cut off"), ("missing", "no such model")]:
        with pytest.raises((ValueError, OSError), match=f"{name}.keras.*{cause}"):
            pa.tasks.load(tmp_path / f"{name}.keras")


def test_training_samples_depend_on_the_seed_and_their_number_alone(trained):
    def samples(count, **kwargs):
        batches = trained.training_stream(UNSEEN, kwargs.pop("seed", 0)).batches(2, **kwargs)
        return np.concatenate([inputs for inputs, _ in batches.take(count // 2)])

    straight = samples(64)
    np.testing.assert_array_equal(samples(16, start=25, stride=2), straight[25:57:2])
    assert len(np.unique(straight, axis=0)) == 64
    assert not np.array_equal(samples(2, seed=1), straight[:2])


def test_leading_outputs_beyond_the_classes_are_dropped():
    task = pa.tasks.ShapeClassifier(ToyClassifier(num_classes=4), CLASSES)
    batch = np.random.default_rng(0).normal(size=(2, 9, 3)).astype(np.float32)
    np.testing.assert_array_equal(task(batch), task.network(batch)[:, 1:])


def test_from_shapes_takes_classes_and_features_from_the_data(monkeypatch):
    monkeypatch.setattr(pa.models, "PointASNLClassifier", ToyClassifier)
    task = pa.tasks.ShapeClassifier.from_shapes([(np.zeros((5, 6)), 9), (np.zeros((7, 6)), 4)])
    assert (task.classes.ids, task.features) == ((4, 9), pa.clouds.NORMAL)


@pytest.mark.parametrize(("recipe", "dropout_rate", "l2"), [("release", 0.6, 1e-4), ("modern", 0.2, 0)])
def test_only_the_releases_recipe_gets_its_regularisation(recipe, dropout_rate, l2):
    network = pa.tasks.ShapeClassifier.from_shapes([(np.zeros((5, 3)), 9)], recipe=recipe).network
    assert (network.dropout_rate, network.l2) == (dropout_rate, l2)


def test_bad_input_is_named(trained):
    with pytest.raises(ValueError, match=r"task\.label"):
        trained.predict(UNSEEN[0][0])
    with pytest.raises(ValueError, match="no point with finite"):
        trained.label(np.empty((0, 3)))
    with pytest.raises(ValueError, match="columns x, y, z, nx, ny, nz"):
        toy_task(features=pa.clouds.NORMAL).label(np.zeros((5, 3)))
    with pytest.raises(ValueError, match="steps_per_epoch"):
        trained.fit(trained.dataset(UNSEEN).repeat())
