import numpy as np
import pytest
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.models.release_checkpoint import release_variables
from support.golden import FOLDER, GoldenCase

INFERENCE_CASES = ["cls", "cls_as", "cls_as_xyz", "sem_seg", "sem_seg_xyz", "sem_seg_res"]
TRAINING_CASES = ["cls", "cls_as", "cls_as_xyz", "sem_seg", "sem_seg_xyz", "sem_seg_res_train"]
FORMS = ["compiled", "portable"]

ACTIVATION_TOLERANCE = {"cls": 2e-3, "sem_seg": 1e-2, "sem_seg_res": 5e-2}
# Logits (absolute), moving statistics, single gradients, and the median of the gradients' norms.
TRAINING_TOLERANCES = {
    "cls": (2e-3, 2e-4, 0.1, 5e-3),
    "sem_seg": (3e-2, 2e-4, 0.3, 1e-2),
    "sem_seg_res": (0.3, 2e-3, 0.5, 3e-2),
}


def relative_error(value, expected):
    return np.linalg.norm(np.ravel(value) - np.ravel(expected)) / np.linalg.norm(expected)


def cross_entropy(case, logits):
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(case["labels"].astype("int32"), logits)
    if case.is_classifier:
        return tf.reduce_mean(losses)
    return tf.reduce_sum(losses * case["sample_weights"].astype(losses.numpy().dtype)) / np.count_nonzero(
        case["sample_weights"]
    )


def release_total(case, network, logits):
    """A segmenter's default loss is half of the release's."""
    total = cross_entropy(case, logits) + tf.add_n([tf.cast(loss, logits.dtype) for loss in network.losses])
    return total if case.is_classifier else 2 * total


def record_activations(network, monkeypatch):
    """Collects the outputs of the layers that the release's scopes stand for."""
    scopes = {f"fa_layer{i}": layer for i, layer in enumerate(getattr(network, "decoder", []), 1)}
    if isinstance(network, pa.models.DeepPointASNLSegmenter):
        scopes["layer0"] = network.stem
        for i, pair in enumerate(zip(network.encoder, network.residuals, strict=True), 1):
            scopes[f"layer{i}_1"], scopes[f"layer{i}_2"] = pair
    else:
        scopes |= {f"layer{i}": layer for i, layer in enumerate(network.encoder, 1)}
    if isinstance(network, pa.models.PointASNLClassifier):
        scopes |= dict(zip(["layer3_1", "layer3_2", "fc1", "fc2"], [*network.poolings, *network.head], strict=True))
    else:
        scopes["fc1"] = network.head

    outputs = {}
    for scope, layer in scopes.items():

        def call(*args, scope=scope, original=layer.call, **kwargs):
            outputs[scope] = original(*args, **kwargs)
            return outputs[scope]

        monkeypatch.setattr(layer, "call", call)
    return outputs


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", INFERENCE_CASES)
def test_inference_matches_the_release(name, form, monkeypatch):
    case = GoldenCase(name)
    network = case.network()
    outputs = record_activations(network, monkeypatch)
    tolerance = ACTIVATION_TOLERANCE[case.meta["model"]]
    with pa.ops.use(form):
        logits = network(case["points"])
        centers = outputs.get("layer1", outputs.get("layer1_1"))[0]
        with tf.GradientTape() as tape:
            tape.watch(centers)
            repulsion = pa.layers.repulsion_loss(centers)
        wide_repulsion = pa.layers.repulsion_loss(centers, 0.2)

    np.testing.assert_allclose(centers, case["l1_xyz"], atol=1e-5, rtol=0)
    for scope, expected in case.under("act/").items():
        output = tf.nest.flatten(outputs[scope])[-1]
        output = output[:, :: case.meta["act_strides"][scope]] if output.ndim == 3 else output
        np.testing.assert_allclose(np.reshape(output, expected.shape), expected, atol=tolerance, rtol=0, err_msg=scope)
    np.testing.assert_allclose(logits[:, :: case.meta["logits_stride"]], case["logits"], atol=tolerance, rtol=0)

    assert float(repulsion) == pytest.approx(case["loss/repulsion"], abs=1e-5)
    assert float(wide_repulsion) == pytest.approx(case["loss/repulsion_radius_0_2"], abs=1e-5)
    assert relative_error(tape.gradient(repulsion, centers), case["repulsion_grad_l1_xyz"]) < 2e-3
    assert float(cross_entropy(case, logits)) == pytest.approx(case["loss/cross_entropy"], rel=5e-4)
    assert float(release_total(case, network, logits)) == pytest.approx(case["loss/total"], rel=5e-4)
    l2 = sum(network.losses) if case.is_classifier else 2 * sum(network.losses) - 0.01 * repulsion
    assert float(l2) == pytest.approx(case["loss/l2"], rel=5e-4)


@pytest.mark.parametrize("form", FORMS)
def test_sparse_clouds_match_the_release(form):
    case, sparse = GoldenCase("cls_as"), np.load(FOLDER / "cls_as_sparse.npz")
    network = case.network()
    for count in (256, 128, 64):
        with pa.ops.use(form):
            np.testing.assert_allclose(network(case["points"][:, :count]), sparse[f"logits_{count}"], atol=2e-3, rtol=0)


def training_errors(name, form, dtype):
    """One training pass, and how far it is from the release's pass in float64."""
    case = GoldenCase(name)
    network = case.network(dtype=dtype)
    pa.layers.set_momentum(network, 0.5)
    variables = release_variables(network)
    with pa.ops.use(form), tf.GradientTape() as tape:
        logits = network(case["points"], training=True)
        loss = release_total(case, network, logits)
    by_variable = tape.gradient(loss, {id(variable): variable for variable in network.trainable_weights})
    gradients = {
        name: np.concatenate([np.ravel(by_variable[id(variable)][index]) for variable, index in variables[name]])
        for name in case.meta["trainable"]
    }
    moved = {name: variable.numpy()[row] for name in case.under("f64/updated/") for variable, row in variables[name]}

    logits, skipped = logits[:, :: case.meta["logits_stride"]], case.meta["zero_gradient"]
    norms = zip(case.meta["trainable"], case["f64/grad_norms"], strict=True)
    return case, {
        "largest logit": np.abs(logits - case["f64/train_logits"]).max(),
        "logits": relative_error(logits, case["f64/train_logits"]),
        "loss": relative_error(loss, case["f64/train_loss"]),
        "moving": max(relative_error(moved[n], value) for n, value in case.under("f64/updated/").items()),
        "gradients": max(
            relative_error(gradients[n], v) for n, v in case.under("f64/grad/").items() if n not in skipped
        ),
        "norms": [
            abs(np.linalg.norm(gradients[n].astype("float64")) / norm - 1) for n, norm in norms if n not in skipped
        ],
    }


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", TRAINING_CASES)
def test_training_matches_the_release(name, form):
    case, errors = training_errors(name, form, "float32")
    logits, moving, gradients, norms = TRAINING_TOLERANCES[case.meta["model"]]
    assert errors["largest logit"] < logits
    assert errors["loss"] < 5e-4
    assert errors["moving"] < moving
    assert errors["gradients"] < gradients
    assert np.median(errors["norms"]) < norms


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] if name in ("sem_seg", "sem_seg_xyz") else [])
        for name in TRAINING_CASES
    ],
)
def test_training_in_float64_matches_the_release_closely(name):
    _, errors = training_errors(name, "portable", "float64")
    for quantity in ("logits", "loss", "moving", "gradients", "norms"):
        assert np.max(errors[quantity]) < 1e-5, quantity
