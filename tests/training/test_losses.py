import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from pointasnl_tf import training


@given(st.integers(0, 2**32 - 1), st.sampled_from([0.0, 0.2]))
def test_cross_entropy_matches_its_formula(seed, smoothing):
    random = np.random.default_rng(seed)
    logits = random.normal(0, 3, (2, 9, 4)).astype(np.float32)
    labels = random.integers(-1, 4, (2, 9))
    sample_weights = random.choice([0, 0.5, 1], (2, 9))
    class_weights = np.array([1, 2, 0, 4.0])

    targets = np.eye(4)[labels] * (1 - smoothing) + smoothing / 4
    weights = class_weights[labels] * (labels >= 0) * sample_weights
    expected = -(weights * (targets * log_softmax(logits, axis=-1)).sum(-1)).sum() / max(np.count_nonzero(weights), 1)

    loss = training.CrossEntropy(class_weights, smoothing)(labels, logits, sample_weights)
    assert float(loss) == pytest.approx(expected, rel=1e-5)


def test_a_batch_without_labels_has_no_loss():
    assert float(training.CrossEntropy()(np.full((2, 5), -1), np.ones((2, 5, 3)))) == 0


def test_class_weights_are_cube_roots_of_rarity():
    assert training.class_weights([800, 100, 0]) == pytest.approx((1, 2, 1))
