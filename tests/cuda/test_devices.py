"""Each choice that depends on the device, with a simulated GPU."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.compiler.xla.service import hlo_pb2

import pointasnl_tf as pa
from pointasnl_tf.ops import cuda, device, pieces
from pointasnl_tf.workflows.settings import preset_names, read_preset
from support.clouds_for_ops import KINDS, make_clouds
from support.gpus import nodes_of, simulate_gpu
from support.toy_shapes import toy_task

POINTS = make_clouds("uniform", 2, 60)
CLOUDS = tf.TensorSpec([2, 60, 3])


def own_model():
    points = keras.Input((None, 3))
    return keras.Model(points, pa.layers.GlobalPooling((4,))(points, points))


@pytest.mark.parametrize("make", [own_model, toy_task])
@pytest.mark.parametrize(
    ("is_visible", "scope", "has_cuda", "expected"),
    [(True, None, False, True), (False, None, False, False), (True, "CPU", False, False), (True, None, True, False)],
    ids=["a GPU", "a hidden GPU", "told to use the CPU", "with our CUDA kernels"],
)
def test_xla_is_the_default_only_where_no_kernel_of_ours_would_run(
    monkeypatch, make, is_visible, scope, has_cuda, expected
):
    model = make()
    simulate_gpu(monkeypatch, is_visible)
    monkeypatch.setattr(cuda, "LOADED", has_cuda)
    with tf.device(scope):
        model.compile(keras.optimizers.SGD(), "mse")
    assert model.jit_compile is expected


def test_work_that_runs_on_the_cpu_beside_a_gpu_keeps_the_kernels(monkeypatch):
    simulate_gpu(monkeypatch)
    found = []

    def note(value):
        found.append(pa.ops.form.is_compiled(tf.constant(0.0)))
        return value

    note(0)
    nodes_of(note, CLOUDS)
    assert found == [False, False]
    with tf.device("CPU"):
        note(0)
        nodes_of(lambda value: note(value), CLOUDS)
    nodes_of(lambda value: tf.function(on_cpu(note), autograph=False)(value), CLOUDS)
    tf.data.Dataset.range(1).map(tf.autograph.experimental.do_not_convert(note))
    assert found[2:] == [True] * 4


def on_cpu(function):
    def call(value):
        with tf.device("CPU"):
            return function(value)

    return call


def test_an_export_is_the_same_whether_or_not_the_machine_has_a_gpu(monkeypatch, tmp_path):
    task, seen = toy_task(), []
    simulate_gpu(monkeypatch)
    assert pieces.clouds_per_batch(1024) == 32
    monkeypatch.setattr(device, "is_gpu", lambda ask=device.is_gpu: seen.append(ask()) or seen[-1])
    task.export(tmp_path / "1")
    assert seen and not any(seen)


@pytest.mark.parametrize("kind", KINDS)
def test_the_searches_for_a_gpu_give_the_kernels_indices(monkeypatch, kind):
    def search(points):
        return (
            pa.ops.farthest_point_sample(points, 70),
            pa.ops.knn(points, points, 37)[1],
            pa.ops.knn(points[:, :20], points, 33)[1],
            pa.ops.ball_query(points, points, 0.9, 20),
            pa.ops.directional_neighbors(points, 0.9, 2, up_axis=1),
        )

    points = make_clouds(kind, 2, 60)
    expected = search(points)
    simulate_gpu(monkeypatch)
    monkeypatch.setattr(pa.ops.portable_search, "is_under_xla", lambda: True)  # XLA itself fuses sums and products.
    for found, indices in zip(search(points), expected, strict=True):
        np.testing.assert_array_equal(found, indices)


def test_xla_on_a_gpu_sorts_no_row_and_pads_no_list(monkeypatch):
    simulate_gpu(monkeypatch)
    sizes, top_k = [], tf.math.top_k
    monkeypatch.setattr(tf.math, "top_k", lambda values, k: sizes.append(k) or top_k(values, k))
    search = lambda points: (pa.ops.knn(points, points, 40), pa.ops.directional_neighbors(points, 0.5))  # noqa: E731
    assert "Where" not in {node.op for node in nodes_of(search, CLOUDS, jit_compile=True)}
    assert sizes == [16, 16, 8]


def test_sampling_on_a_gpu_gathers_by_no_int32_index(monkeypatch):
    simulate_gpu(monkeypatch)
    nodes = nodes_of(lambda points: pa.ops.farthest_point_sample(points, 9), CLOUDS)
    assert {node.attr["Tindices"].type for node in nodes if node.op == "GatherV2"} == {tf.int64.as_datatype_enum}


def tf32(values):
    """Keeps 10 bits of each float32's fraction."""
    if values.dtype != tf.float32:
        return values
    return tf.bitcast(tf.bitwise.bitwise_and(tf.bitcast(values, tf.int32) + 0x1000, -0x2000), tf.float32)


@pytest.mark.parametrize("policy", ["float32", "mixed_float16", "mixed_bfloat16"])
@pytest.mark.parametrize("local_cell", ["point_conv", "edge_conv"])
def test_a_gpus_products_do_not_round_positions(monkeypatch, policy, local_cell):
    """The error must be no larger 45 m from the sensor than beside it."""
    features = np.random.default_rng(0).random((2, 60, 20), np.float32)

    def run(points, dtype):
        keras.utils.set_random_seed(0)
        level = pa.layers.EncoderLevel(
            (16, 16), stride=2, num_neighbors=8, num_shift_neighbors=4, local_cell=local_cell, dtype=dtype
        )
        centers, coarse = level(points, features, training=True)
        return centers, pa.layers.DecoderLevel((16, 16), dtype=dtype)(centers, coarse, points, features, training=True)

    clouds = (POINTS / 10, POINTS / 10 + 45)
    expected = [run(points, "float32") for points in clouds]
    simulate_gpu(monkeypatch)
    monkeypatch.setattr(tf, "matmul", lambda a, b, *options, matmul=tf.matmul: matmul(tf32(a), tf32(b), *options))
    errors = []
    for points, (centers, output) in zip(clouds, expected, strict=True):
        found = run(points, policy)
        np.testing.assert_allclose(found[0], centers, atol=1e-3)
        errors.append(np.abs(found[1] - output).mean())
    assert errors[0] > 0 and errors[1] < 0.02


def preset_steps():
    """The different networks and batches that presets train under XLA, which the pyramid segmenter does not run on."""
    presets = [read_preset(name) for name in preset_names()]
    steps = {(each["model"], int(each["batch_size"]), int(each["num_point"])) for each in presets}
    return sorted(step for step in steps if step[0] != "pyramid")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "batch_size", "num_points"), preset_steps())
def test_xla_plans_under_12_gb_for_a_presets_training_step(monkeypatch, name, batch_size, num_points):
    network = pa.models.NETWORKS[name].cls(num_classes=50, feature_channels=3)
    optimizer = pa.training.Adam()
    optimizer.build(network.trainable_weights)
    simulate_gpu(monkeypatch)

    @tf.function(jit_compile=True, autograph=False)
    def step(inputs):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.log_softmax(network(inputs, training=True))) + sum(network.losses)
        optimizer.apply(tape.gradient(loss, network.trainable_weights))

    inputs = tf.zeros([batch_size, num_points, 6 + network.num_categories])
    plan = hlo_pb2.HloProto.FromString(step.experimental_get_compiler_ir(inputs)("optimized_hlo_proto_serialized"))
    gigabytes = sum(each.size for each in plan.buffer_assignment.buffer_allocations) / 1e9
    print(f"{name}, {batch_size} x {num_points}: {gigabytes:.1f} GB")
    assert 0.1 < gigabytes < 12
