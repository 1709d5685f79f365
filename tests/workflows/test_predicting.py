import functools
import tracemalloc
from unittest import mock

import laspy
import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.pipelines import Encoding, GridCrops
from pointasnl_tf.tasks import labeling
from support.scans import street, write_street
from support.toy_scenes import ToySegmenter, street_segmenter

STREET = street()
ROWS = np.arange(len(STREET))


@pytest.fixture(scope="module")
def task():
    return street_segmenter()


def test_withheld_points_and_kept_classes_pass_through(task, tmp_path):
    classes, withheld = np.where(ROWS % 10 == 0, 7, 1), ROWS % 7 == 0
    path = write_street(tmp_path / "a.laz", classification=classes, withheld=withheld)
    pa.tasks.predict_files(task, path, tmp_path / "b.laz", keep_labels=[7])
    result, kept = laspy.read(tmp_path / "b.laz"), withheld | (classes == 7)
    assert (result.classification[kept] == classes[kept]).all() and not result.confidence[kept].any()
    assert (result.classification[~kept] == STREET.labels[~kept]).mean() > 0.99
    assert result.confidence[~kept].min() > 1 / 3


def test_merged_classes_add_their_confidence(task, tmp_path):
    pa.tasks.predict_files(task, write_street(tmp_path / "a.laz"), tmp_path / "b.ply", label_map={2: 1, 6: 1, 9: 1})
    result = pa.clouds.read(tmp_path / "b.ply")
    assert set(result["prediction"]) == {1}
    np.testing.assert_allclose(result["confidence"], 1, atol=1e-5)


def test_nan_rows_repeats_and_a_stray_each_get_their_row(task, tmp_path):
    cloud = STREET.select(np.r_[ROWS, ROWS[:100]])
    cloud.xyz[5], cloud.xyz[6] = np.nan, cloud.xyz[6] + (1e5, 0, 0)
    pa.clouds.write(tmp_path / "a.pcd", cloud)
    pa.tasks.predict_files(task, tmp_path / "a.pcd", tmp_path / "out")
    result = pa.clouds.read(tmp_path / "out/a.pcd")
    np.testing.assert_array_equal(result.xyz, cloud.xyz)
    assert np.flatnonzero(result["prediction"] == -1).tolist() == [5]
    assert (result["prediction"] == cloud.labels).mean() > 0.99


def test_a_real_depth_image_keeps_its_nan_rows(real_data, tmp_path):
    classes = pa.tasks.ClassTable(["table", "box"], [0, 20])
    task = pa.tasks.SceneSegmenter(ToySegmenter(2, 3), classes, GridCrops(0.02, 512), Encoding(pa.clouds.COLOR))
    pa.tasks.predict_files(task, real_data / "formats/pcd/learn0.pcd", tmp_path)
    result = pa.clouds.read(tmp_path / "learn0.pcd")
    assert ((result["prediction"] == -1) == np.isnan(result.xyz[:, 0])).all()


@pytest.mark.parametrize("xyz", [STREET.xyz[:1], STREET.xyz[:50], np.ones((2000, 3)), STREET.xyz * (1, 1, 0)])
def test_degenerate_files_get_finite_answers(task, tmp_path, xyz):
    pa.clouds.write(tmp_path / "a.csv", PointCloud(xyz, {"intensity": np.full(len(xyz), 900)}))
    pa.tasks.predict_files(task, tmp_path / "a.csv", tmp_path / "b.csv")
    result = pa.clouds.read(tmp_path / "b.csv")
    assert set(result["prediction"]) == {6} and (result["confidence"] > 0.9).all()


def test_a_folder_goes_on_past_bad_files_and_skips_its_own_output(task, tmp_path):
    good = write_street(tmp_path / "sub/b.copc.laz")
    (tmp_path / "a.laz").write_bytes(good.read_bytes()[:2000])
    (tmp_path / "empty.txt").touch()
    pa.clouds.write(tmp_path / "bare.ply", PointCloud(STREET.xyz))
    for _ in range(2):
        outcome = pa.tasks.predict_files(task, tmp_path, tmp_path / "out")
        assert outcome.written == [tmp_path / "out/sub/b.laz"]
        assert sorted(path.name for path in outcome.failures) == ["a.laz", "bare.ply", "empty.txt"]
    assert "no field 'intensity'" in outcome.failures[tmp_path / "bare.ply"]


@pytest.mark.parametrize(
    ("input", "output", "options", "message"),
    [
        ("in/a.laz", "in/a.laz", {}, "never overwritten"),
        ("in/a.laz", "in/new/../a.laz", {}, "never overwritten"),
        ("in/a.laz", "out.pts", {}, "no column for predictions"),
        ("in/a.laz", "in", {}, "never overwritten"),
        ("in", "in", {}, "never overwritten"),
        ("in", "out.laz", {}, "must be one too"),
        ("in/a.laz", "out.obj", {}, "must end in"),
        ("in", "out", {"output_format": "ply"}, "both be written"),
    ],
)
def test_outputs_that_would_lose_data_are_refused(task, tmp_path, input, output, options, message):
    before = {path: path.read_bytes() for path in (write_street(tmp_path / f"in/a.{end}") for end in ("laz", "las"))}
    with pytest.raises(ValueError, match=message):
        pa.tasks.predict_files(task, tmp_path / input, tmp_path / output, **options)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_only_an_unchanged_prediction_or_a_file_named_outright_is_replaced(task, tmp_path):
    for name in "ab":
        write_street(tmp_path / f"in/{name}.laz")
    for _ in range(2):
        assert len(pa.tasks.predict_files(task, tmp_path / "in", tmp_path / "out").written) == 2
    corrected = laspy.read(tmp_path / "out/b.laz")
    corrected.classification[0] = 9
    corrected.write(tmp_path / "out/b.laz")
    write_street(tmp_path / "mine/b.laz", 5)
    (tmp_path / "out/a.laz").unlink()
    for folder in ("out", "mine", "new/../mine"):
        before = {path: path.read_bytes() for path in tmp_path.rglob("*.laz")}
        with pytest.raises(ValueError, match=r"b\.laz exists.*not overwritten"):
            pa.tasks.predict_files(task, tmp_path / "in", tmp_path / folder)
        assert {path: path.read_bytes() for path in tmp_path.rglob("*.laz")} == before
    pa.tasks.predict_files(task, tmp_path / "in/b.laz", tmp_path / "mine/b.laz")
    assert "confidence" in pa.clouds.read(tmp_path / "mine/b.laz")


def test_a_pts_file_of_a_folder_becomes_ply(task, tmp_path):
    pa.clouds.write(tmp_path / "in/a.pts", PointCloud(STREET.xyz, {"intensity": STREET["intensity"]}))
    assert pa.tasks.predict_files(task, tmp_path / "in", tmp_path / "out").written == [tmp_path / "out/a.ply"]


@pytest.mark.parametrize("name", ["labelled.laz", "unlabelled.ply"])
def test_predictions_never_pass_for_the_truth_unasked(task, tmp_path, monkeypatch, name):
    fields = {"intensity": STREET["intensity"]} | ({"classification": STREET.labels} if ".laz" in name else {})
    pa.clouds.write(tmp_path / name, PointCloud(STREET.xyz, fields))
    (output,) = pa.tasks.predict_files(task, tmp_path / name, tmp_path / "out.laz").written
    monkeypatch.setattr(task.provenance, "label_field", "classification")  # Having named it in training is not enough.
    for use in (pa.tasks.plan_training, functools.partial(pa.tasks.score_files, task), lambda path: task.score([path])):
        with pytest.raises(ValueError, match=r"out\.laz: its labels are predictions.*`label_field=classification`"):
            use(output)
    assert pa.tasks.score_files(task, output, label_field="classification").accuracy == 1
    assert pa.tasks.plan_training(output, label_field="classification", make_network=ToySegmenter).task.classes.ids == (
        2,
        6,
    )


def test_scoring_translates_ids_and_names_what_it_leaves_out(task, tmp_path, caplog):
    path = write_street(tmp_path / "a.laz", classification=np.where(ROWS < 10, 30, STREET.labels + 10))
    scores = pa.tasks.score_files(task, path, label_map={12: 2, 16: 6})
    assert scores.support.sum() == len(STREET) - 10 and scores.mean_iou > 0.98
    assert scores.missing_classes == ["water"]
    assert "10 points with the ids 30" in caplog.text
    with pytest.raises(ValueError, match="`label_map`"):
        pa.tasks.score_files(task, path)


@pytest.mark.slow
def test_ten_million_points_take_memory_in_proportion_and_show_progress(tmp_path, monkeypatch):
    network, classes = ToySegmenter(2, 0), pa.tasks.ClassTable(["low", "high"])
    network.head.set_weights([np.array([[0, 0], [0, 0], [-1, 1]]), np.array([0, -2])])
    task = pa.tasks.SceneSegmenter(network, classes, GridCrops(1.0, 4096), Encoding())
    rows = np.arange(10_000_000)
    np.save(
        tmp_path / "a.npy", np.column_stack([rows // 4000 / 4, rows % 4000 / 4, rows % 4000 // 8 % 2 * 5]).astype("f4")
    )
    bar = mock.MagicMock(n=0)
    bar.__enter__.return_value = bar
    monkeypatch.setattr(labeling, "progress_bar", lambda *arguments, **options: bar)

    tracemalloc.start()
    pa.tasks.predict_files(task, tmp_path / "a.npy", tmp_path / "b.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    result = np.load(tmp_path / "b.npy", mmap_mode="r")
    assert (result[:, 3] == (result[:, 2] > 0)).all()
    assert peak < 160 * len(rows)
    assert bar.update.call_count > 10
