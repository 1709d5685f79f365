"""A model trained with the defaults, on scenes that differ from its training data and that are cut in other ways."""

import keras
import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.data_prep.generated_rooms import furnished_room
from pointasnl_tf.experiments.benchmarks.other_surveys import CHANGES
from pointasnl_tf.pipelines import one_pass
from support.scans import write_las
from support.villages import village

TILE = village(9)


@pytest.fixture(scope="module")
def task():
    """Its training tiles mix ranges of intensity."""
    keras.utils.set_random_seed(0)
    tiles = [village(seed) for seed in range(4)]
    tiles = [
        each.with_fields(intensity=each["intensity"] * gain) for each, gain in zip(tiles, (1, 16, 1, 0.1), strict=True)
    ]
    task = pa.tasks.SceneSegmenter.from_clouds(tiles, features=["intensity"], num_points=2048)
    task.compile()
    task.fit(tiles, steps_per_epoch=120, verbose=0)
    return task


@pytest.fixture(scope="module")
def doubtful(task):
    """The same with random weights, so that many points are close to another label."""
    keras.utils.set_random_seed(1)
    doubtful = pa.tasks.with_settings(task, type(task.network)(len(task.classes), task.encoding.channels))
    inputs = next(iter(task.dataset([TILE])))[0]
    pa.layers.set_momentum(doubtful, 0.0)
    doubtful(inputs, training=True)
    assert np.unique(doubtful.label(TILE), return_counts=True)[1].max() < 0.9 * len(TILE)
    return doubtful


@pytest.mark.parametrize(
    ("change", "allowed"),
    [
        ("A slope of 30%", 3),
        ("Hills of 2 m", 3),
        ("Intensity / 8", 2),
        ("Intensity x 16", 2),
        ("Intensity in 8 bits", 2),
        ("A fifth of the points", 3),
        ("Five times as many", 3),
        ("Half of the points 10 cm higher", 4),
        ("Rounded to float32", 5),
    ],
)
def test_another_survey_costs_little(task, change, allowed):
    clean, changed = (100 * task.score([cloud]).mean_iou for cloud in (TILE, CHANGES[change](TILE)))
    assert clean > 95 and changed > clean - allowed


@pytest.mark.parametrize(
    ("change", "message", "stated"),
    [
        ("y up", "seems to have y pointing up.*`up=y`", {"up": "y"}),
        ("Feet, not stated", "not at the model's scale.*`unit`", {"unit": "ft"}),
        ("Centimetres, not stated", "not at the model's scale.*`unit`", {"unit": "cm"}),
    ],
)
def test_a_wrong_axis_or_unit_is_refused_until_it_is_stated(task, tmp_path, change, message, stated):
    pa.clouds.write(tmp_path / "a.ply", CHANGES[change](TILE))
    with pytest.raises(pa.InputError, match=f"a.ply .*{message}"):
        task.label(tmp_path / "a.ply")
    pa.tasks.predict_files(task, tmp_path / "a.ply", tmp_path / "b.ply", **stated)
    output = pa.clouds.read(tmp_path / "b.ply")
    assert (output["prediction"] == TILE.labels).mean() > 0.98
    np.testing.assert_array_equal(output.xyz, pa.clouds.read(tmp_path / "a.ply").xyz)


def test_a_sparser_survey_a_narrow_strip_and_a_steep_slope_are_not_refused(task):
    x, y, _ = (TILE.xyz - TILE.xyz.min(axis=0)).T
    steep = PointCloud(TILE.xyz + np.outer(y, [0, 0, 1]), TILE.fields)
    for cloud in (
        TILE.select(slice(None, None, 10)),
        TILE.select(abs(x - 22) < 3),
        TILE.select(abs(y - 22) < 3),
        steep,
    ):
        assert (task.label(cloud) == cloud.labels).mean() > 0.9


def test_rooms_on_their_side_or_rounded_to_half_metres_are_refused():
    task, room = pa.tasks.SceneSegmenter.from_clouds([furnished_room(seed) for seed in (1, 2, 3)]), furnished_room(0)
    assert len(task.label(room)) == len(room)
    with pytest.raises(pa.InputError, match="`up=y`"):
        task.label(CHANGES["y up"](room))
    rounded = PointCloud((room.xyz + np.array([700_000, 6_200_000, 0])).astype(np.float32), room.fields)
    with pytest.raises(pa.InputError, match=r"rounded to float32, in steps of 0\.5 m.*`cell_size`"):
        task.label(rounded)
    assert len(pa.tasks.SceneSegmenter.from_clouds([rounded], cell_size=0.05).label(rounded)) == len(room)


def test_a_model_trained_with_y_up_expects_it(tmp_path):
    pa.clouds.write(tmp_path / "a.ply", CHANGES["y up"](TILE))
    task = pa.workflows.plan_training(tmp_path / "a.ply", up="y").task
    task.save(tmp_path / "model.keras")
    task = pa.tasks.load(tmp_path / "model.keras")
    upright = pa.clouds.read(tmp_path / "a.ply", up="y").upright()
    np.testing.assert_array_equal(task.label(tmp_path / "a.ply"), task.label(upright))
    with pytest.raises(pa.InputError, match="lies on its side if y points up"):
        task.label(TILE)


@pytest.mark.parametrize("num_votes", [1, 2])
def test_cutting_a_survey_into_files_changes_few_labels(doubtful, tmp_path, num_votes):
    survey = village(5, side=150)
    survey = survey.select(survey.xyz[:, 1] < survey.xyz[:, 1].min() + 45)
    is_west = survey.xyz[:, 0] < survey.xyz[:, 0].min() + 68
    for name, rows in {"whole/a": slice(None), "cut/west": is_west, "cut/east": ~is_west}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_las(tmp_path / f"{name}.las", survey.xyz[rows], intensity=survey["intensity"][rows])
    pa.tasks.predict_files(doubtful, tmp_path / "cut", tmp_path / "out", num_votes=num_votes)
    whole = doubtful.label(tmp_path / "whole/a.las", num_votes)
    halves = [pa.clouds.read(tmp_path / f"out/{name}.las")["classification"] for name in ("west", "east")]
    assert (np.concatenate(halves) != np.r_[whole[is_west], whole[~is_west]]).mean() < 0.005


def test_a_scene_that_is_labelled_in_several_tiles_gets_the_same_labels(doubtful, monkeypatch):
    survey = village(6, side=120)
    survey.xyz[:3, :2] += [[5000, 0], [0, -1e7], [300, 300]]
    whole = doubtful.labeling(survey, probabilities=True)
    monkeypatch.setattr(one_pass, "MAX_TILE_ROWS", 35_000)
    tiled = pa.tasks.with_settings(doubtful).labeling(survey, probabilities=True)
    assert (tiled.indices >= 0).all() and (tiled.ids != whole.ids).mean() < 0.005
    assert 0 < np.abs(tiled.probabilities - whole.probabilities).mean() < 1e-3


def test_context_gets_no_answer_and_the_order_of_points_does_not_matter(doubtful):
    order = np.random.default_rng(0).permutation(len(TILE))
    shuffled = TILE.select(order).with_fields(context_only=order % 2)
    answers = doubtful.labeling(shuffled).indices
    assert (answers[order % 2 == 1] == -1).all()
    assert (answers == doubtful.labeling(TILE).indices[order])[order % 2 == 0].mean() > 0.999
