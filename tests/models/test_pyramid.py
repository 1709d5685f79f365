import keras
import numpy as np
import pytest
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.ops.pyramid import pyramid

RANDOM = np.random.default_rng(0)
INPUTS = np.concatenate([0.04 * RANDOM.uniform(0, (40, 40, 3), (2, 1500, 3)), RANDOM.normal(size=(2, 1500, 2))], 2)
INPUTS = INPUTS.astype(np.float32)
OPTIONS = [{}, {"use_nonlocal": True, "adaptive_sampling": True}]


def network(**options):
    keras.utils.set_random_seed(0)
    return pa.models.PyramidSegmenter(4, 2, **options)


def test_a_level_computes_its_equations():
    level = pyramid(tf.constant(INPUTS[:1, :300, :3] / 0.08), [2])[0]
    points, neighbors, features = level.points.numpy(), level.neighbors.numpy(), INPUTS[0, :300, 3:]
    layer = pa.layers.CellLevel(12, "mp")
    layer(features, points, neighbors)
    for variable in layer.weights:
        if variable.dtype == "float32":
            variable.assign(RANDOM.uniform(-0.5 * ("kernel" in variable.name), 0.5, variable.shape))

    def norm(unit, values, training):
        gamma, beta, bias = unit.gamma_beta_bias.numpy()
        mean, variance = (values.mean(0) + bias, values.var(0)) if training else unit.moving_mean_variance.numpy()
        return gamma * (values + bias - mean) / np.sqrt(variance + 1e-3) + beta

    offsets = (points[neighbors] - points[:, None]).astype(np.float64)
    x, y, z = np.moveaxis(0.4 * offsets / np.sqrt(1 + np.square(offsets).sum(2, keepdims=True) / 25), 2, 0)
    code = (np.stack([x, y, z, x * x + y * y, z * z], 2) @ layer.code_kernel.numpy()).max(1)
    shape = pa.layers.LocalShape((8, 16))(0.04 * points[None], neighbors[None])[0]
    (hidden,), (mix, pool) = layer.hidden, layer.branches
    for training in (False, True):
        x = norm(layer.entry, np.hstack([features, code, shape]) @ layer.entry.kernel.numpy(), training)
        x += norm(mix, np.maximum(x @ hidden.kernel.numpy() + hidden.bias.numpy(), 0) @ mix.kernel.numpy(), training)
        values = x @ pool.kernel.numpy()
        x += norm(pool, values[neighbors].max(1) - values, training)
        np.testing.assert_allclose(layer(features, points, neighbors, training=training), x, atol=2e-3)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_both_forms_give_the_same_logits_and_gradients(options):
    def run(form):
        model = network(**options)
        with pa.ops.use(form), tf.GradientTape() as tape:
            logits = model(INPUTS, training=True)
            loss = tf.reduce_mean(tf.square(logits - INPUTS[:, :, :4]))
        gradients = tape.gradient(loss, model.trainable_variables)
        with pa.ops.use(form):
            return logits, model(INPUTS), np.concatenate([np.ravel(each) for each in gradients])

    for compiled, portable in zip(run("compiled"), run("portable"), strict=True):
        assert np.linalg.norm(compiled - portable) < 5e-3 * np.linalg.norm(portable)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_it_sees_neither_where_a_cloud_is_nor_what_lies_far_away(options):
    model = network(**options)
    step = np.float32([4 * model.reach, 0, 0, 0, 0])
    alone = model(INPUTS[:1])[0]
    beside = model(np.concatenate([INPUTS[:1] + step, INPUTS[1:]], axis=1))[0, :1500]
    assert np.mean(np.abs(beside - alone) < 1e-3) > 0.97  # Rounding changes a few ties.


def test_its_options_are_saved(tmp_path):
    model = network(**OPTIONS[1], widths=(8, 16, 24), blocks=("m", "p", "pm"), strides=(3, 2))
    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "model.keras")(INPUTS), model(INPUTS))


@pytest.mark.parametrize("options", [{"widths": (8, 8)}, {"strides": (1, 2, 2, 2)}, {"blocks": ("x",) * 5}], ids=str)
def test_wrong_options_are_refused(options):
    with pytest.raises(pa.InputError, match=r"stride|blocks"):
        network(**options)
