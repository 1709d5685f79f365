import _thread
import dataclasses
import signal

import keras
import numpy as np
import pytest
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.pipelines import Encoding, Feature, voting
from pointasnl_tf.tasks import labeling
from support.toy_scenes import BLOCKS, CLASSES, GRID, ToySegmenter, color_reader, toy_scene, toy_segmenter

SCENE = toy_scene()
ROWS = np.hstack([SCENE.xyz, SCENE.features(pa.clouds.COLOR)])
MAP_ORIGIN = np.array([700_000, 4_500_000, 90, 0, 0, 0])
KNOWN = SCENE.labels != 255


def probabilities_of(task, cloud, **options):
    return task.labeling(cloud, probabilities=True, **options).probabilities


@pytest.fixture(scope="module", params=[(GRID, "mean"), (BLOCKS, "majority")], ids=["grid", "blocks"])
def settings(request):
    return dict(zip(("cropping", "voting"), request.param, strict=True))


@pytest.fixture(scope="module")
def reader(settings):
    return color_reader(**settings)


@pytest.fixture(scope="module")
def untrained(settings):
    return toy_segmenter(**settings)


@pytest.mark.parametrize("num_votes", [1, 3])
def test_each_point_gets_its_own_label_in_the_users_ids(reader, num_votes):
    answers = reader.labeling(SCENE, num_votes, probabilities=True)
    np.testing.assert_array_equal(answers.ids[KNOWN], SCENE.labels[KNOWN])
    np.testing.assert_allclose(answers.probabilities.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(answers.confidence, answers.probabilities.max(axis=1), rtol=1e-5)
    scores = reader.score([SCENE, SCENE], num_votes)
    assert (scores.mean_iou, scores.confusion.sum()) == (1, 2 * KNOWN.sum())


def test_labels_repeat_and_ignore_map_coordinates_and_row_order(untrained):
    rows = ROWS.copy()
    first = probabilities_of(untrained, rows)
    np.testing.assert_array_equal(rows, ROWS)
    np.testing.assert_array_equal(probabilities_of(untrained, rows), first)
    np.testing.assert_array_equal(probabilities_of(untrained, rows + MAP_ORIGIN), first)
    assert (untrained.label(rows[::-1])[::-1] == untrained.label(rows)).mean() > 0.99
    assert not np.array_equal(probabilities_of(untrained, rows, num_votes=2), first)


def test_nan_rows_get_no_class_and_change_nothing_else(untrained):
    rows = np.insert(ROWS, [0, 5], [[np.nan] * 6, [0, np.inf, 0, 1, 1, 1]], axis=0)
    answers = untrained.labeling(rows)
    np.testing.assert_array_equal(answers.ids, np.insert(untrained.label(ROWS), [0, 5], CLASSES.unlabeled_id))
    assert not answers.probabilities[[0, 6]].any()
    assert untrained.label(np.full((3, 6), np.nan)).tolist() == [CLASSES.unlabeled_id] * 3


@pytest.mark.parametrize("stray", [[1e5, 0, 0], [1, 1, -1e5], [1e30, 1e300, 0]])
def test_a_stray_point_gets_a_crop_of_its_own(reader, stray):
    cloud = pa.clouds.PointCloud(np.vstack([stray, SCENE.xyz[1:]]), SCENE.fields)
    np.testing.assert_array_equal(reader.label(cloud)[KNOWN], SCENE.labels[KNOWN])
    sizes = [np.ptp(inputs[:, :3], axis=0).max() for inputs, _ in reader.evaluation_samples([cloud])]
    assert min(sizes) == 0
    assert max(sizes) < 3


@pytest.mark.parametrize("scale", [[1, 1, 1], [0, 0, 0], [1, 1, 0], [0, 0, 99]], ids=["few", "equal", "plane", "line"])
@pytest.mark.parametrize("count", [1, 50, 900])
def test_small_and_degenerate_scenes(reader, count, scale):
    rows = np.column_stack([ROWS[:count, :3] * scale, np.tile([0, 1, 0], (count, 1))])
    assert reader.label(rows).tolist() == [2] * count


def test_a_scene_of_several_parts(settings, monkeypatch):
    monkeypatch.setattr(voting, "PART_ROWS", 700)
    answers = color_reader(**settings).labeling(SCENE, num_votes=2, probabilities=True)
    np.testing.assert_array_equal(answers.ids[KNOWN], SCENE.labels[KNOWN])
    np.testing.assert_allclose(answers.probabilities.sum(axis=1), 1, rtol=1e-5)


def test_places_too_far_apart_for_one_frame_are_refused(reader):
    with pytest.raises(ValueError, match="km from the others"):
        reader.label(np.vstack([ROWS[:300], ROWS[:300] + MAP_ORIGIN]))
    with pytest.raises(ValueError, match="expects the sensor"):
        toy_segmenter(encoding=Encoding(pa.clouds.COLOR, "sensor")).label(ROWS + MAP_ORIGIN)


def test_context_is_seen_and_gets_no_answer(untrained):
    left = SCENE.xyz[:, 0] < 1.5
    with_context = untrained.labeling(SCENE.select(left), context=[SCENE.select(~left)], probabilities=True)
    assert set(with_context.ids) <= set(CLASSES.ids)
    assert not np.array_equal(with_context.probabilities, probabilities_of(untrained, SCENE.select(left)))
    marked = untrained.label(SCENE.with_fields(context_only=~left))
    assert (marked[~left] == CLASSES.unlabeled_id).all()
    assert (marked[left] == with_context.ids).mean() > 0.99


def test_the_export_function_is_the_same_procedure(untrained):
    signature = [tf.TensorSpec([None, 3], tf.float64), tf.TensorSpec([None, 3], tf.float32)]
    traced = tf.function(untrained.predict_points, signature, autograph=False)
    indices, probabilities = traced(ROWS[:, :3], ROWS[:, 3:].astype(np.float32))
    np.testing.assert_array_equal(indices, untrained.labeling(ROWS).indices)
    np.testing.assert_array_equal(probabilities, probabilities_of(untrained, ROWS))
    assert traced(ROWS[:0, :3], np.zeros((0, 3), np.float32))[1].shape == (0, 3)
    assert "PyFunc" not in str(traced.get_concrete_function().graph.as_graph_def())


def test_bad_input_is_named(reader):
    with pytest.raises(ValueError, match=r"no field 'red'.*intensity"):
        reader.label(pa.clouds.PointCloud(SCENE.xyz, {"intensity": SCENE["red"]}))
    with pytest.raises(ValueError, match="columns x, y, z, red, green, blue"):
        reader.label(SCENE.xyz)
    with pytest.raises(ValueError, match="no points"):
        reader.label(ROWS[:0])
    with pytest.raises(ValueError, match="num_votes"):
        reader.label(ROWS, 0)
    with pytest.raises(ValueError, match=r"task\.label"):
        reader.predict(ROWS)


def test_ctrl_c_ends_a_long_call(reader, monkeypatch, request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    progress_bar, shares = labeling.progress_bar, []

    def interrupting_bar(*args, **kwargs):
        bar = progress_bar(*args, **kwargs)
        bar.update = lambda share: shares.append(share) or (len(shares) == 1 and _thread.interrupt_main())
        return bar

    monkeypatch.setattr(labeling, "progress_bar", interrupting_bar)
    with pytest.raises(KeyboardInterrupt):
        reader.label(ROWS, num_votes=300)
    assert 0 < shares[-1] < 0.5


def test_the_most_confident_answer_wins():
    task = toy_segmenter(BLOCKS, Encoding(frame="center"), voting="most_confident")
    task.network.head.set_weights([np.diag([9.0, 0, 0]), np.zeros(3)])  # Sure of class 0 far along x, else torn.
    assert (task.label(SCENE.xyz, num_votes=8) == 0).mean() > 0.95


def test_from_clouds_fit_save_and_load(tmp_path):
    data = [toy_scene(seed=seed) for seed in range(2)]
    recipe = pa.training.Recipe.named("modern", batch_size=8, learning_rate=0.1)
    encoding = Encoding(tuple(Feature(name, 0.5, 2) for name in pa.clouds.COLOR), height=True)
    cropping = dataclasses.replace(GRID, upright=True)
    task = pa.tasks.SceneSegmenter.from_clouds(
        data, make_network=ToySegmenter, classes=CLASSES, recipe=recipe, encoding=encoding, cropping=cropping
    )
    np.testing.assert_allclose(task.class_weights, np.cbrt([1, 0.5 / 0.3, 0.5 / 0.15]), rtol=0.03)
    task.compile()
    task.fit(task.dataset(data, training=True), epochs=3, verbose=0)
    assert task.evaluate(task.dataset([SCENE]), verbose=0, return_dict=True)["mean_iou"] > 0.95
    task.save(tmp_path / "task.keras")
    loaded = keras.saving.load_model(tmp_path / "task.keras")
    assert (loaded.cropping, loaded.encoding, loaded.classes) == (cropping, encoding, CLASSES)
    np.testing.assert_array_equal(probabilities_of(loaded, SCENE), probabilities_of(task, SCENE))
    assert loaded.score([SCENE]).mean_iou > 0.95
