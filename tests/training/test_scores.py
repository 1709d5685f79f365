import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pointasnl_tf import training


def test_scores_of_a_worked_example():
    truth, predicted = np.array([0, 0, 0, 1, 1, -1]), np.array([0, 0, 1, 1, 2, 2])
    scores = training.Scores(training.confusion_matrix(truth, predicted, 3), ["a", "b", "c"])
    expected = {"accuracy": 3 / 5, "mean_class_accuracy": (2 / 3 + 1 / 2) / 2, "mean_iou": (2 / 3 + 1 / 3) / 2}
    assert scores.summary() == pytest.approx(expected)
    assert scores.missing_classes == ["c"]
    assert scores.as_dict()["classes"][2] == {"name": "c", "count": 0, "accuracy": None, "iou": None}


@given(st.integers(0, 2**32 - 1), st.integers(0, 4))
def test_the_keras_metric_agrees_with_the_scores(seed, classes_present):
    random = np.random.default_rng(seed)
    logits, labels = random.normal(size=(2, 3, 7, 4)), random.integers(-1, classes_present, (2, 3, 7))
    scores = training.Scores(training.confusion_matrix(labels, logits.argmax(-1), 4), "abcd")
    for name, expected in scores.summary().items():
        metric = training.ConfusionScore(4, name)
        for batch in zip(labels, logits, strict=True):
            metric.update_state(*batch)
        assert float(metric.result()) == pytest.approx(expected)


def test_the_report_keeps_class_names_as_text(tmp_path):
    names = [r"$\nosuch$", 'é "x"']
    training.write_report(training.Scores(np.array([[3, 1], [0, 4]]), names), tmp_path, split="test")
    report = json.loads((tmp_path / "metrics.json").read_text(encoding="utf-8"))
    assert (report["accuracy"], report["split"]) == (7 / 8, "test")
    assert [row["name"] for row in report["classes"]] == names
    assert (tmp_path / "confusion.png").read_bytes().startswith(b"\x89PNG")
