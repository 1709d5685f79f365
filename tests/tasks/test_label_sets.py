"""Labels that allow several classes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import pointasnl_tf as pa
from pointasnl_tf.pipelines import Encoding
from pointasnl_tf.tasks import ClassTable
from pointasnl_tf.training.scores import ruled_out
from pointasnl_tf.workflows.setting_text import parse_label_sets, to_text
from support.toy_scenes import GRID, ToySegmenter


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1))
def test_the_loss_is_that_of_the_allowed_classes_together(seed):
    random = np.random.default_rng(seed)
    logits, labels = random.normal(0, 5, (2, 30, 4)).astype(np.float32), random.integers(-3, 4, (2, 30))
    weights, allowed = np.array([1, 2, 3, 4.0]), {-2: [1, 3], -3: [0, 1, 2]}
    rows = zip(softmax(logits.astype(float), axis=-1).reshape(-1, 4), labels.ravel(), strict=True)
    terms = [(row, allowed.get(label, [label])) for row, label in rows if label != -1]
    expected = np.mean([-weights[members].min() * np.log(row[members].sum()) for row, members in terms])
    loss = pa.training.CrossEntropy(weights, label_sets=list(allowed.values()))
    assert float(loss.from_config(loss.get_config())(labels, logits)) == pytest.approx(expected, rel=1e-4)


def test_an_answer_that_a_set_rules_out_lowers_that_class_alone():
    allowed = ClassTable("abc", sets=[(9, (1, 2))]).allowed
    against = ruled_out(np.array([0, 0, 0, 0, -1]), np.array([0, 1, 2, -1, 0]), allowed)
    scores = pa.training.Scores(np.diag([3, 5, 5]), "abc", ruled_out=against)
    assert scores.iou.tolist() == [0.75, 1, 1] and scores.accuracy == 1


def test_a_class_that_no_point_has_alone_is_learned_from_two_sets(tmp_path):
    """Class 3 is all that both 30 and 31 allow."""
    random = np.random.default_rng(0)
    truth = random.choice([1, 2, 3], 3000)
    labels = np.where(truth == 3, random.choice([30, 31], 3000), truth)
    fields = {f"is_{id_}": truth == id_ for id_ in (1, 2, 3)}
    cloud = pa.clouds.PointCloud(random.uniform(0, 3, (3000, 3)), fields | {"label": labels})
    task = pa.tasks.SceneSegmenter.from_clouds(
        [cloud],
        label_sets={30: [1, 3], 31: [2, 3]},
        cropping=GRID,
        encoding=Encoding(tuple(fields)),
        make_network=ToySegmenter,
        recipe=pa.training.Recipe.named("modern", batch_size=4, learning_rate=0.1, label_smoothing=0.0),
    )
    assert task.classes.ids == (1, 2, 3)
    assert set(np.unique(next(iter(task.dataset([cloud])))[1])) >= {-3, -2, 0, 1}
    task.compile()
    task.fit([cloud], steps_per_epoch=80, verbose=0)
    task.save(tmp_path / "model.keras")
    task = pa.tasks.load(tmp_path / "model.keras", compile=True)
    assert task.loss.label_sets == [[0, 2], [1, 2]] and (task.label(cloud) == truth).mean() > 0.95
    wrong = task.score([cloud.with_fields(label=np.where(truth == 2, 30, labels))])
    assert wrong.ruled_out[1] > 0.9 * (truth == 2).sum()


def test_the_flag_sets_up_the_classes_and_keeps_files_that_have_only_sets(tmp_path):
    xyz = np.random.default_rng(0).uniform(0, 3, (2000, 3))
    pa.clouds.write(tmp_path / "a.ply", pa.clouds.PointCloud(xyz, {"label": np.resize([2, 4, 6], 2000)}))
    pa.clouds.write(tmp_path / "b.ply", pa.clouds.PointCloud(xyz, {"label": np.full(2000, 31)}))
    settings = {"label_map": "4:5", "val_fraction": 0, "make_network": ToySegmenter}
    plan = pa.workflows.plan_training(tmp_path, label_sets="31:1+4-6", **settings)
    assert plan.task.classes.ids == (1, 2, 5, 6) and plan.task.classes.sets == ((31, (1, 5, 6)),)
    assert len(plan.data) == 2
    for sets in ("31:2+31", "5:2+6", "31:2+30,30:2+6"):
        with pytest.raises(pa.InputError, match="is in `label_sets`, and is also given another meaning"):
            pa.workflows.plan_training(tmp_path, label_sets=sets, **settings)


def test_sets_survive_as_text():
    assert parse_label_sets(to_text({30: (1, 5), 31: [1, 5, 6]})) == {30: [1, 5], 31: [1, 5, 6]}


@pytest.mark.parametrize("sets", [[(1, (0, 1))], [(5, (0, 7))], [(5, ())], [(-1, (0, 1))]])
def test_a_table_refuses_a_set_that_makes_no_sense(sets):
    with pytest.raises(pa.InputError, match="cannot allow"):
        ClassTable("ab", sets=sets)
