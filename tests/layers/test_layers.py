"""Every layer against its literal equations, and through the shared layer check."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf import layers
from pointasnl_tf.ops import pieces
from support.literal import Literal, nearest

rng = np.random.default_rng(0)
POINTS, FEATURES, WIDE = (rng.standard_normal((3, 41, width), np.float32) for width in (3, 5, 35))
CENTERS, CENTER_FEATURES = POINTS[:, :9] + 0.1, rng.standard_normal((3, 9, 5), np.float32)
NEIGHBORS = nearest(POINTS, CENTERS, 7)[1].astype("int32")
CLOUD, CELL, UP = (
    (POINTS, FEATURES),
    (POINTS, FEATURES, CENTERS, NEIGHBORS),
    (CENTERS, CENTER_FEATURES, POINTS, FEATURES),
)


def level(**options):
    return lambda **kwargs: layers.EncoderLevel((6, 7), num_neighbors=8, **options, **kwargs)


def maker(cls, *args, **options):
    return lambda **kwargs: cls(*args, **options, **kwargs)


# The layer, its literal statement, and its call arguments.
CASES = {
    "unit": (maker(layers.Unit, 6, slope=0.2), Literal.unit, (FEATURES,)),
    "adaptive sampling": (layers.AdaptiveSampling, Literal.adaptive_sampling, (*CLOUD, NEIGHBORS)),
    "nonlocal": (maker(layers.PointNonLocal, 6), Literal.point_nonlocal, (CENTER_FEATURES, WIDE)),
    "narrow nonlocal": (maker(layers.PointNonLocal, 6), Literal.point_nonlocal, (CENTER_FEATURES, FEATURES)),
    "point conv": (maker(layers.PointConv, (6, 9, 5, 7)), Literal.point_conv, CELL),
    "point net": (maker(layers.PointNetCell, (6, 7)), Literal.point_net_cell, CELL),
    "edge conv": (maker(layers.EdgeConv, (6, 7)), Literal.edge_conv, (FEATURES, CENTER_FEATURES, NEIGHBORS)),
    "global pooling": (maker(layers.GlobalPooling, (6, 7)), Literal.global_pooling, CLOUD),
    "encoder": (level(stride=4, num_shift_neighbors=3), Literal.encoder_level, CLOUD),
    "keeping encoder": (level(use_nonlocal=False, local_cell="point_net"), Literal.encoder_level, CLOUD),
    "averaging encoder": (
        level(num_centers=5, num_shift_neighbors=3, shift="average", local_cell="edge_conv"),
        Literal.encoder_level,
        CLOUD,
    ),
    "nonlocal encoder": (level(stride=4, local_cell="none"), Literal.encoder_level, CLOUD),
    "decoder": (maker(layers.DecoderLevel, (6, 7), use_nonlocal=True, num_neighbors=5), Literal.decoder_level, UP),
    "propagation": (maker(layers.FeaturePropagation, (6, 7), use_nonlocal=True), Literal.feature_propagation, UP),
    "lae conv": (maker(layers.LAEConv, 6, 1.5, per_bin=2, up_axis=1), Literal.lae_conv, CLOUD),
    "spatial attention": (layers.SpatialAttention, Literal.spatial_attention, (WIDE,)),
}


def with_random_weights(layer, arguments):
    layer(*arguments)
    rng = np.random.default_rng(1)
    for variable in layer.weights:
        if "kernel" not in variable.name:
            variable.assign(rng.uniform(0.1, 0.9, variable.shape))
    return layer


def in_model(layer, arguments):
    """The layer alone in a functional model that takes any point count."""
    inputs = [keras.Input((None, array.shape[2]), dtype=array.dtype.name) for array in arguments]
    return keras.Model(inputs, tf.nest.flatten(layer(*inputs))[-1])


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_both_forms_compute_the_equations_and_agree_on_gradients(name, training):
    make, literal, arguments = CASES[name]
    layer = with_random_weights(make(), arguments)
    exact = (array.astype("float64") if array.dtype.kind == "f" else array for array in arguments)
    expected = tf.nest.flatten(literal(Literal(training), layer, *exact))
    tensors = [tf.constant(array) for array in arguments]
    watched = [tensor for tensor in tensors if tensor.dtype.is_floating]
    gradients = []
    for form in ("compiled", "portable"):
        with pa.ops.use(form), tf.GradientTape() as tape:
            tape.watch(watched)
            outputs = tf.nest.flatten(layer(*tensors, training=training))
            loss = sum(tf.reduce_sum(tf.sin(output)) for output in outputs)
        for output, value in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(output, value, atol=1e-4 * np.abs(value).max())
        parts = tape.gradient(loss, [*watched, *layer.trainable_weights], unconnected_gradients="zero")
        gradients.append(np.concatenate([np.ravel(part) for part in parts]))
    assert np.linalg.norm(gradients[0] - gradients[1]) < 1e-3 * np.linalg.norm(gradients[1])


@pytest.mark.parametrize("name", CASES)
def test_builds_trains_and_round_trips_alone_in_a_model(name, tmp_path):
    make, _, arguments = CASES[name]
    layer = make(l2=1e-3)
    model = in_model(layer, arguments)
    output = model(list(arguments))
    assert output.shape.is_compatible_with(model.output_shape)
    assert type(layer).from_config(layer.get_config()).get_config() == layer.get_config()

    model.compile(keras.optimizers.SGD(0.1), "mse")
    assert np.isfinite(model.train_on_batch(list(arguments), np.ones(output.shape)))
    trained = model(list(arguments))
    assert np.abs(trained - output).max() > 0
    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "model.keras", compile=False)(list(arguments)), trained
    )


@pytest.mark.parametrize("name", ["encoder", "decoder", "lae conv"])
def test_xla_trains_like_the_kernels(name, monkeypatch):
    monkeypatch.setattr(pieces, "_VALUES_FOR_A_CPU", 200)  # As large inputs do, these then run in a loop.
    make, _, arguments = CASES[name]
    losses = []
    for jit_compile in (False, True):
        keras.utils.set_random_seed(0)
        model = in_model(make(), arguments)
        model.compile(keras.optimizers.SGD(0.1), "mse", jit_compile=jit_compile)
        target = np.ones(model(list(arguments)).shape)
        losses.append([float(model.train_on_batch(list(arguments), target)) for _ in range(2)])
        assert model.jit_compile == jit_compile
    np.testing.assert_allclose(*losses, rtol=1e-4)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_changes_nothing_where_a_cpu_has_no_faster_product(policy):
    outputs = []
    for dtype in ("float32", policy):
        keras.utils.set_random_seed(0)
        with pa.ops.use("portable"):
            outputs.append(CASES["encoder"][0](dtype=dtype)(POINTS, FEATURES, training=True)[1])
    np.testing.assert_array_equal(*outputs)


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match="upgrade pointasnl-tf"):
        layers.Unit.from_config(layers.Unit(3).get_config() | {"format_version": 2})
