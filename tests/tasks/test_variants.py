import numpy as np
import pytest

import pointasnl_tf as pa
from support.toy_scenes import BLOCKS, toy_scene, toy_segmenter
from support.toy_shapes import toy_shapes, toy_task


def test_an_ensemble_averages_probabilities_and_can_be_saved(tmp_path):
    members, shapes = [toy_task(seed=seed) for seed in range(3)], [shape for shape, _ in toy_shapes(4)]
    pa.tasks.ensemble(members).save(tmp_path / "three.keras")
    mean = np.mean([member.probabilities(shapes) for member in members], axis=0)
    np.testing.assert_allclose(pa.tasks.load(tmp_path / "three.keras").probabilities(shapes), mean, atol=1e-6)


def test_segmenters_vote_on_the_same_crops():
    members = [toy_segmenter(seed=seed) for seed in range(2)]
    members[1].provenance.seen = ["office_1"]
    voter, inputs = pa.tasks.ensemble(members), np.random.default_rng(0).normal(size=(2, 9, 6)).astype(np.float32)
    odds = np.exp([member(inputs) for member in members])
    np.testing.assert_allclose(np.exp(voter(inputs)), (odds / odds.sum(axis=-1, keepdims=True)).mean(axis=0), atol=1e-6)
    assert voter.provenance.seen == ["office_1"]
    assert set(voter.label(toy_scene(300))) <= set(voter.classes.ids)


def test_models_that_see_different_inputs_cannot_vote():
    with pytest.raises(ValueError, match="differ in cropping"):
        pa.tasks.ensemble([toy_segmenter(), toy_segmenter(BLOCKS)])
    with pytest.raises(ValueError, match="Model 2 is a ShapeClassifier"):
        pa.tasks.ensemble([toy_segmenter(), toy_task()])
