"""Adapting the ready-made model to a few labelled patches."""

import numpy as np
import pytest
from scipy.spatial import KDTree

import pointasnl_tf as pa
from pointasnl_tf.data_prep.landscapes import landscape
from pointasnl_tf.experiments.benchmarks.airborne import iou
from pointasnl_tf.tasks.setup.adaptation import DIVIDED
from pointasnl_tf.tasks.setup.classes import class_table
from pointasnl_tf.tasks.setup.survey import Surveyed
from support.scans import write_las
from support.villages import village

TILE = landscape(3, "village", density=6, side=90)
IS_PATCH = (TILE.xyz[:, :2] % 30 > 18).all(axis=1)
RETURNS = {name: TILE[name] for name in ("return_number", "number_of_returns")}


@pytest.fixture(scope="module")
def ready_made():
    return pa.tasks.from_pretrained("airborne")


def tile(folder, labels, rest=0):
    return write_las(folder / "a.las", TILE.xyz, 6, classification=np.where(IS_PATCH, labels, rest), **RETURNS)


def test_it_starts_as_the_ready_made_model_with_its_cells_and_every_class(ready_made, tmp_path):
    path = tile(tmp_path, np.where(np.isin(TILE.labels, (2, 5)), TILE.labels, 0))
    task = pa.tasks.SceneSegmenter.from_clouds([path], pretrained="airborne")
    assert task.classes.names == ready_made.classes.names and task.recipe.name == "adapt"
    assert (task.cropping.cell_size, task.encoding) == (0.4, ready_made.encoding)
    np.testing.assert_array_equal(task.label(path), ready_made.label(path))


def test_a_new_class_starts_from_the_one_that_it_is_taken_for(ready_made, tmp_path, capsys):
    labels = np.select([(TILE.labels == 2) & (TILE.xyz[:, 0] < 45), TILE.labels == 1], [11, 30], TILE.labels)
    task = pa.tasks.plan_training(tile(tmp_path, labels), pretrained=ready_made, class_names="6:roof").task
    classes, weights = task.classes, dict(zip(task.classes.ids, task.class_weights, strict=True))
    assert task.recipe.learning_rate > pa.training.Recipe.named("adapt").learning_rate
    assert min(weights[2], weights[11]) == weights[5] == weights[6] == 1 < max(weights[2], weights[11])
    assert dict(zip(classes.ids, classes.names, strict=True)).items() >= {(11, "road surface"), (6, "roof")}
    assert classes.sets == ((30, (1, 5)), (DIVIDED + 2, (2, 11)))
    assert {"road surface (from ground)", "roof (from building)"} <= set(
        capsys.readouterr().out.partition("for the classes: ")[2].partition(".")[0].split(", ")
    )


def test_a_scheme_of_ones_own_gets_no_further_classes(ready_made):
    labels = np.select([TILE.labels == id_ for id_ in (2, 5, 6)], [0, 1, 2], -1)
    task = pa.tasks.SceneSegmenter.from_clouds(
        [pa.clouds.PointCloud(TILE.xyz, RETURNS | {"label": labels})], pretrained=ready_made
    )
    assert task.classes.ids == (0, 1, 2) and task.score([TILE.with_fields(label=labels)]).mean_iou > 0.85


def test_other_cells_or_features_train_as_from_any_other_model(ready_made, tmp_path):
    task = pa.tasks.plan_training(tile(tmp_path, TILE.labels), pretrained=ready_made, cell_size=0.2).task
    assert (task.cropping.cell_size, task.recipe.name) == (0.2, "quick")


@pytest.mark.slow
def test_a_sparse_survey_is_rehearsed_with_landscapes_as_sparse(ready_made, tmp_path):
    sparse = landscape(3, "village", density=0.5, side=200)
    path = write_las(tmp_path / "a.las", sparse.xyz, 6, classification=sparse.labels)
    replayed = pa.tasks.plan_training(path, pretrained=ready_made).task.replayed
    densities = [len(cloud) / np.ptp(cloud.xyz[:, :2], axis=0).prod() for cloud in replayed]
    assert len(replayed) > 1 and max(densities) < 2


def test_a_class_that_the_model_finds_is_rehearsed_though_most_of_its_answers_are_wrong(ready_made, tmp_path):
    labels = TILE.labels.copy()
    labels[np.flatnonzero(labels == 6)[np.arange(np.sum(labels == 6)) % 3 > 0]] = 5
    assert 6 in pa.tasks.plan_training(tile(tmp_path, labels), pretrained=ready_made).task.provenance.replayed_ids


def test_unlabelled_points_are_rehearsed_with_the_sure_answers_and_a_divided_class_as_its_parts(ready_made, tmp_path):
    path = tile(tmp_path, np.where(TILE.labels == 5, 4, TILE.labels))
    task = pa.tasks.plan_training(path, pretrained=ready_made, val_fraction=0, class_names={4: "hedge"}).task
    labels = task.replayed[-1].labels
    assert (labels[IS_PATCH & (TILE.labels > 0)] == -1).all()
    assert dict(task.classes.sets)[np.median(labels[~IS_PATCH & (TILE.labels == 5)])] == (4, 5)
    assert (labels[~IS_PATCH & (TILE.labels == 6)] == 6).mean() > 0.8


@pytest.mark.slow
def test_a_run_learns_a_new_class_and_keeps_the_others(ready_made, tmp_path):
    """Its patches hold no building, and all else is unclassified."""
    ground = TILE.xyz[TILE.labels == 2]
    heights = TILE.xyz[:, 2] - ground[KDTree(ground[:, :2]).query(TILE.xyz[:, :2])[1], 2]
    truth = np.where((TILE.labels == 5) & (heights < 3), 4, TILE.labels)
    path = tile(tmp_path, np.where(truth == 6, 1, truth), rest=1)
    settings = {"pretrained": "airborne", "ignore_labels": [0, 1], "num_points": 1024, "epoch_samples": 2400}
    task = pa.tasks.plan_training(path, val_fraction=0, **settings).run(tmp_path / "run", epochs=1)
    labels = task.label(path)
    assert task.classes.ignored == (1,) and task.provenance.replayed_ids == [1, 2, 5, 6, 7, 18]
    assert (labels[truth == 1] == 1).mean() > (ready_made.label(path)[truth == 1] == 1).mean() / 2
    assert (labels[truth == 4] == 4).mean() > 0.7 and (labels[truth == 5] == 5).mean() > 0.9
    assert (iou(TILE, labels) > iou(TILE, ready_made.label(path)) - 5).all()
    np.testing.assert_array_equal(*(each.network.decoders[0].moving_mean_variance for each in (task, ready_made)))


@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        (np.where(TILE.labels == 2, 2, 1), {}),
        (np.where(TILE.labels == 2, 1, 6), {}),
        (np.where(IS_PATCH, TILE.labels, 1), {"ignore_labels": [0]}),
        (np.where(IS_PATCH, TILE.labels, 1), {"class_names": {1: "background"}}),
    ],
    ids=["only the ground is classified", "1 is the ground", "said to be a class", "named"],
)
def test_class_1_is_otherwise_a_class(tmp_path, labels, settings):
    surveys = Surveyed.of([write_las(tmp_path / "a.las", TILE.xyz, classification=labels)]).surveys
    assert 1 in class_table(surveys, **settings).ids


def test_patches_in_an_unclassified_tile_are_refused_with_the_flag_to_give(tmp_path):
    surveys = Surveyed.of([tile(tmp_path, TILE.labels, rest=1)]).surveys
    with pytest.raises(pa.InputError, match=r"Only patches .*a\.las.*`ignore_labels=0,1`"):
        class_table(surveys)
    assert 1 not in class_table(surveys, ignore_labels=[0, 1]).ids


def test_a_wholly_unclassified_tile_among_the_others_is_refused(tmp_path):
    paths = [
        write_las(tmp_path / f"{name}.las", TILE.xyz, classification=labels)
        for name, labels in (("done", TILE.labels), ("raw", np.ones(len(TILE), np.uint8)))
    ]
    with pytest.raises(pa.InputError, match=r"raw\.las"):
        class_table(Surveyed.of(paths).surveys)


def test_few_labels_make_a_short_sweep():
    cloud = village(side=60)
    is_labeled = cloud.xyz[:, 0] < cloud.xyz[:, 0].min() + 3
    sparse = cloud.with_fields(classification=np.where(is_labeled, cloud.labels, -1))
    task = pa.tasks.SceneSegmenter.from_clouds([cloud], cell_size=0.3, num_points=256, recipe="modern")
    full, few = (task.training_stream([each]).epoch_size for each in (cloud, sparse))
    assert few < full / 2
