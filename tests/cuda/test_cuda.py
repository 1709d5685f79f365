"""What can be known about the GPU path without a GPU."""

import os
import subprocess
import sys
from pathlib import Path

import keras
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

import pointasnl_tf as pa
from pointasnl_tf.ops import cuda
from pointasnl_tf.training.optimizers import Adam
from support.gpus import simulate_gpu

HERE = Path(__file__).parent
SOURCES = HERE.parents[1] / "tf_ops"


@pytest.mark.parametrize("architecture", [pytest.param(750, marks=pytest.mark.slow), 900])
def test_emulated_kernels_give_the_cpu_kernels_results(architecture, tmp_path):
    names = ("directions", "kd_tree", "memory", "neighbors", "sampling", "threads")
    files = [*(SOURCES / f"kernels/{name}.cc" for name in names), "-x", "c++", *SOURCES.glob("cuda/*.cu")]
    flags = ["-std=c++17", "-O1", "-w", "-ffp-contract=off", "-pthread", f"-D__CUDA_ARCH__={architecture}"]
    subprocess.run(["c++", *flags, "-include", HERE / "emulator.h", *files, "-o", tmp_path / "check"], check=True)
    run = subprocess.run([tmp_path / "check", "quick"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    assert run.stdout.count("| yes |") == 40


def test_the_library_loads_harmlessly_without_a_gpu():
    if not cuda.LIBRARY.exists():
        pytest.skip("`make cuda` has not been run")
    script = """
import pointasnl_tf as pa
from tensorflow.python.framework import kernels
for op in ("FarthestPointSample", "Knn", "BallQuery", "DirectionalNeighbors"):
    assert {k.device_type for k in kernels.get_registered_kernels_for_op("Pointasnl" + op).kernel} == {"CPU", "GPU"}
assert pa.ops.farthest_point_sample([[[0.0, 0, 0], [1, 0, 0], [3, 0, 0]]], 2).numpy().tolist() == [[0, 2]]
"""
    run = subprocess.run([sys.executable, "-c", script], env=os.environ | {"POINTASNL_CUDA": "1"}, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()


def test_a_library_for_another_tensorflow_is_skipped_with_one_message(monkeypatch, tmp_path):
    monkeypatch.setenv("POINTASNL_CUDA", "1")
    monkeypatch.setattr(cuda, "LIBRARY", tmp_path / "missing.so")
    with pytest.warns(UserWarning, match="make cuda"):
        assert not cuda.load()


def test_only_the_geometry_ops_are_compiled_on_a_gpu(monkeypatch):
    simulate_gpu(monkeypatch)
    monkeypatch.setattr(cuda, "LOADED", True)
    level = pa.layers.EncoderLevel((4, 4), stride=2, num_shift_neighbors=2)

    @tf.function(autograph=False)
    def gradient(points):
        with tf.GradientTape() as tape:
            tape.watch(points)
            loss = pa.layers.paper_repulsion_loss(level(points, points)[0])
        return tape.gradient(loss, points)

    types = {op.type for op in gradient.get_concrete_function(tf.TensorSpec([1, 9, 3])).graph.get_operations()}
    assert {name for name in types if name.startswith("Pointasnl")} == {"PointasnlFarthestPointSample", "PointasnlKnn"}


def has_gpu_kernel(node):
    def allows(constraint):
        value = node.attr[constraint.name]
        types = constraint.allowed_values.list.type
        return not types or set(value.list.type or [value.type]) <= set(types)

    candidates = kernels.get_registered_kernels_for_op(node.op).kernel
    return any(k.device_type in ("GPU", "DEFAULT") and all(map(allows, k.constraint)) for k in candidates)


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this TensorFlow lists no GPU kernels")
def test_every_op_of_a_portable_training_step_has_a_gpu_kernel(monkeypatch):
    simulate_gpu(monkeypatch)
    points = keras.Input((None, 3))
    centers, features = pa.layers.EncoderLevel((4, 4, 4), stride=2, num_shift_neighbors=2)(points, points)
    output = pa.layers.LAEConv(4, 0.1)(points, pa.layers.DecoderLevel((4, 4))(centers, features, points, points))
    model = keras.Model(points, [centers, pa.layers.Dropout(0.5)(pa.layers.SpatialAttention()(output))])
    optimizer = Adam(weight_decay=0.1, global_clipnorm=1.0)
    optimizer.build(model.trainable_weights)

    @tf.function(autograph=False)
    def step(points):
        with tf.GradientTape() as tape:
            centers, output = model(points, training=True)
            loss = tf.reduce_sum(output) + pa.layers.repulsion_loss(centers)
        optimizer.apply(tape.gradient(loss, model.trainable_weights))

    graph = step.get_concrete_function(tf.TensorSpec([2, 4096, 3])).graph.as_graph_def()
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    assert [node.name for node in nodes if node.op != "Const" and not has_gpu_kernel(node)] == []
