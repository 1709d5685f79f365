import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pointasnl_tf as pa
from pointasnl_tf.training.part_scores import shape_iou
from support.toy_parts import CATEGORIES, CLASSES, ToyPartSegmenter, normal_reader, toy_part_shape, toy_part_task

DATA = [(toy_part_shape(category, 40 + 30 * n, n), category) for n, category in enumerate([*CATEGORIES, "stool"])]


@pytest.fixture(scope="module")
def reader():
    return normal_reader()


@pytest.fixture(scope="module")
def untrained():
    return toy_part_task()


@given(count=st.integers(1, 200) | st.just(40_000), category=st.sampled_from(list(CATEGORIES)), votes=st.integers(1, 2))
def test_every_row_gets_its_own_answer_among_its_categorys_parts(reader, count, category, votes):
    shape = toy_part_shape(category, count)
    shape.xyz[1::9, 2] = np.nan
    ids, probabilities = reader.labeling(shape, category.upper(), votes)
    is_finite = np.isfinite(shape.xyz[:, 2])
    np.testing.assert_array_equal(ids, np.where(is_finite, shape.labels, -1))
    np.testing.assert_allclose(
        probabilities[:, CLASSES.indices(CATEGORIES[category])].sum(axis=1), is_finite, atol=1e-5
    )


def test_place_and_size_do_not_matter_and_a_saved_task_answers_alike(untrained, tmp_path):
    shape = toy_part_shape("table")
    moved = np.hstack([shape.xyz * 1000 + [700_000, 4_500_000, 0], shape.features(pa.clouds.NORMAL)])
    untrained.save(tmp_path / "parts.keras")
    answers = pa.tasks.load(tmp_path / "parts.keras").labeling(moved, 1)[1]
    np.testing.assert_allclose(answers, untrained.labeling(shape, "table")[1], atol=1e-5)


def test_scores_follow_their_definition(untrained):
    ious = {}
    for shape, category in DATA:
        pairs = [(untrained.label(shape, category) == id_, shape.labels == id_) for id_ in CATEGORIES[category]]
        ious.setdefault(category, []).append(np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs]))
    scores = untrained.score(DATA)
    assert scores.instance_mean_iou == pytest.approx(np.concatenate(list(ious.values())).mean())
    assert scores.class_mean_iou == pytest.approx(np.mean([np.mean(each) for each in ious.values()]))
    assert scores.instance_mean_iou != pytest.approx(scores.class_mean_iou)


def test_a_part_in_neither_truth_nor_prediction_scores_one():
    assert shape_iou(np.array([[3, 1, 0], [0, 0, 0], [0, 0, 0]]), [0, 1, 2]) == pytest.approx((0.75 + 0 + 1) / 3)


def test_samples_keep_rows_together_and_depend_on_their_number_alone(reader):
    batches = reader.dataset(DATA, training=True, batch_size=4)
    (inputs, labels), second = batches.take(2).as_numpy_iterator()
    assert sorted(inputs[:, 0, -1]) == [0, 0, 1, 2]
    np.testing.assert_array_equal(inputs[..., 3:6].argmax(axis=-1), np.minimum(labels, 2))
    np.testing.assert_array_equal(next(iter(reader.dataset(DATA, True, 4, start=4)))[0], second[0])


def test_fit_learns_the_parts():
    task = toy_part_task(recipe=pa.training.Recipe.named("modern", batch_size=4, learning_rate=0.2))
    task.compile()
    task.fit(task.dataset(DATA, training=True), steps_per_epoch=60, verbose=0)
    assert task.score(DATA).instance_mean_iou == 1
    assert task.evaluate(task.dataset(DATA), return_dict=True, verbose=0)["accuracy"] == 1


def test_from_shapes_finds_the_parts_and_categories(monkeypatch):
    monkeypatch.setattr(pa.models, "PointASNLPartSegmenter", ToyPartSegmenter)
    task = pa.tasks.PartSegmenter.from_shapes(DATA)
    assert task.normals
    assert task.get_config()["categories"] == [["mug", [9]], ["stool", [0, 3]], ["table", [0, 7]]]


def test_mistakes_are_named(reader):
    with pytest.raises(ValueError, match=r"no category 'sofa'\. There are: stool, table, mug"):
        reader.label(DATA[0][0], "sofa")
    with pytest.raises(ValueError, match="the label 3, no part of 'table'"):
        reader.score([(DATA[0][0], "table")])
    with pytest.raises(ValueError, match="columns x, y, z, nx, ny, nz"):
        reader.label(np.ones((5, 3)), "mug")
    with pytest.raises(ValueError, match="no point with finite"):
        reader.label(np.ones((0, 6)), "mug")
