"""The networks as ordinary Keras models."""

import subprocess
import sys

import keras
import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.training.optimizers import Adam

NETWORKS = [
    pa.models.PointASNLClassifier,
    pa.models.PointASNLSegmenter,
    pa.models.DeepPointASNLSegmenter,
    pa.models.CompactPointASNLSegmenter,
    pa.models.PyramidSegmenter,
]
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

RELOAD = """
import sys, keras, numpy as np, pointasnl_tf
for path in sys.argv[1:]:
    model, stored = keras.saving.load_model(path), np.load(path + ".npz")
    assert model.optimizer.iterations == 2
    np.testing.assert_array_equal(model(stored["x"]), stored["logits"])
"""


def batch_for(network, batch, count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((batch, count, 3 + network.feature_channels), np.float32)
    return x, rng.integers(network.num_classes, size=network.compute_output_shape(x.shape)[:-1])


@pytest.mark.slow
def test_fit_checkpoint_and_load_in_a_new_process(tmp_path):
    paths = [str(tmp_path / f"{cls.__name__}.keras") for cls in NETWORKS]
    for cls, path in zip(NETWORKS, paths, strict=True):
        network = cls(num_classes=5, feature_channels=1)
        network.compile("sgd", LOSS, metrics=["accuracy"])
        checkpoint = keras.callbacks.ModelCheckpoint(path)
        history = network.fit(*batch_for(network, 4, 70), batch_size=2, callbacks=[checkpoint], verbose=0)
        assert np.isfinite(history.history["loss"]).all()
        x, _ = batch_for(network, 3, 301)
        np.savez(path + ".npz", x=x, logits=network(x))
    run = subprocess.run([sys.executable, "-c", RELOAD, *paths], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("cls", [*NETWORKS, pa.models.PointAttentionSegmenter, pa.models.PointNet2Segmenter])
def test_any_batch_size_and_point_count(cls):
    network = cls(num_classes=4, feature_channels=0)
    for batch, count in [(1, 1), (2, 50), (3, 777), (0, 20)]:  # Keras retraces with unknown sizes from the second on.
        x, _ = batch_for(network, batch, count)
        logits = network.predict_on_batch(x)
        assert logits.shape == network.compute_output_shape(x.shape)
        assert np.isfinite(logits).all()
    x, _ = batch_for(network, 3, 200)
    np.testing.assert_allclose(network.predict_on_batch(x)[1:2], network.predict_on_batch(x[1:2]), atol=1e-5)
    assert np.isfinite(network(np.ones((2, 64, 3)), training=True)).all()
    with pytest.raises(ValueError, match=r"inputs must have shape \(batch, points, 3\)"):
        network(np.ones((2, 64, 6)))


@pytest.mark.parametrize(
    ("cls", "count"),
    [
        pytest.param(pa.models.PointASNLClassifier, 128, marks=pytest.mark.slow),
        pytest.param(pa.models.PointASNLSegmenter, 512, marks=pytest.mark.slow),
        (pa.models.PyramidSegmenter, 1500),
    ],
)
def test_the_same_seed_gives_the_same_bits_after_20_steps(cls, count):
    def train():
        keras.utils.set_random_seed(7)
        network = cls(num_classes=5)
        network.compile(Adam(), LOSS)
        losses = network.fit(*batch_for(network, 3, count), epochs=20, verbose=0).history["loss"]
        assert losses[-1] < losses[0]
        return network.get_weights()

    for one, other in zip(train(), train(), strict=True):
        np.testing.assert_array_equal(one, other)


def test_weights_of_another_architecture_are_refused(tmp_path):
    pa.models.PointASNLClassifier(adaptive_sampling=False).save_weights(tmp_path / "plain.weights.h5")
    with pytest.raises(ValueError, match="could not be loaded"):
        pa.models.PointASNLClassifier().load_weights(tmp_path / "plain.weights.h5")


def test_a_thinned_classifier_has_the_first_centers_of_the_papers():
    full, thinned = (pa.models.PointASNLClassifier(feature_channels=0, thinning=thinning) for thinning in (1, 4))
    full.set_weights(thinned.get_weights())
    points, _ = batch_for(full, 1, 1024)
    (_, first, second), (_, kept, last) = (network.encode(points, points) for network in (full, thinned))
    assert [level[0].shape[1] for level in (first, second, kept, last)] == [512, 128, 128, 32]
    for all_centers, some in zip(first, kept, strict=True):
        np.testing.assert_allclose(all_centers[:, :128], some, atol=1e-5)
    with pytest.raises(ValueError, match="thinning must be one of 1, 2, 4"):
        pa.models.PointASNLClassifier(thinning=3)
