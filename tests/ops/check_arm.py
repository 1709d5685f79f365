"""The aarch64 build of every op, under qemu, against this machine's build. `make check-arm` builds it and runs this."""

import io
import os
import subprocess
from collections import defaultdict
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.ops import library
from support.clouds_for_ops import KINDS, make_clouds

BUILD = Path(__file__).parents[2] / "build/arm"
TYPES = {1: np.float32, 2: np.float64, 3: np.int32}
OPS = {
    name.replace("_", "").lower(): name
    for name in dir(library._wrappers)
    if name.startswith("Pointasnl") and not name.endswith("Bfloat16")
}
SEARCHES = ("FarthestPointSample", "Knn", "BallQuery", "DirectionalNeighbors")


def use_every_op():
    for kind in KINDS:
        for size in (7, 333, 5000):
            points = make_clouds(kind, 2, size)
            pa.ops.farthest_point_sample(points, size // 3)
            pa.ops.knn(points, points, 16)
            pa.ops.knn(points, points[:, ::3] + 0.01, 37)
            pa.ops.ball_query(points, points[:, ::3], 0.1, 12)
            pa.ops.directional_neighbors(points, 0.1, 2)
    points = make_clouds("uniform", 2, 600)
    pa.ops.grid_subsample(points[0], 0.1, points[1])
    pa.ops.cells.cell_argmin(tf.constant(points[0, :, 0]), tf.range(600) % 7, tf.constant(8))
    inputs = tf.constant(np.concatenate([points, points[::-1]], axis=2))
    keras.utils.set_random_seed(0)
    for make in (
        pa.models.PointASNLSegmenter,
        pa.models.CompactPointASNLSegmenter,
        pa.models.PointAttentionSegmenter,
        pa.models.PyramidSegmenter,
    ):
        network = make(num_classes=5)
        for training in (True, False):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(network(inputs, training=training)))
            tape.gradient(loss, network.trainable_weights)


@pytest.fixture(scope="module")
def calls():
    """The inputs and the outputs of each call, by its op."""
    recorded, run = defaultdict(list), library.run

    def record(name, *inputs):
        outputs = run(name, *inputs)
        flat = [*inputs[0], *inputs[1:]] if isinstance(inputs[0], list) else inputs
        flat = [tf.convert_to_tensor(library.ABSENT if each is None else each) for each in flat]
        flat = [tf.cast(each, tf.int32) if each.dtype == tf.bool else each for each in flat]
        arrays = [[tensor.numpy() for tensor in tf.nest.flatten(tensors)] for tensors in (flat, outputs)]
        recorded[OPS["pointasnl" + name.replace("_", "")]].append(arrays)
        return outputs

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(library, "run", record)
        use_every_op()
    return recorded


def encoded(arrays):
    codes = {np.dtype(kind): code for code, kind in TYPES.items()}
    parts = [np.int64([codes[each.dtype], each.ndim, *each.shape]).tobytes() + each.tobytes() for each in arrays]
    return np.int64(len(arrays)).tobytes() + b"".join(parts)


def read_arrays(file):
    def numbers(count, kind=np.int64):
        return np.frombuffer(file.read(count * np.dtype(kind).itemsize), kind)

    for _ in range(numbers(1)[0]):
        code, rank = numbers(2)
        shape = numbers(rank)
        yield numbers(shape.prod(), TYPES[code]).reshape(shape)


@pytest.mark.parametrize("op", sorted(OPS.values()))
def test_an_op_gives_the_same_results(calls, op):
    assert calls[op], "use_every_op does not call it"
    # A sample of the smaller calls, since the emulator takes a hundred times as long.
    small = sorted(calls[op], key=lambda call: sum(each.size for each in call[0]))
    chosen = small if op.endswith(SEARCHES) else small[: 9 * len(small) // 10 + 1 : len(small) // 12 + 1]
    run = subprocess.run(
        ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", BUILD / "replay", BUILD / "libpointasnl_ops.so"],
        input=b"".join(f"{op}\n".encode() + encoded(inputs) for inputs, _ in chosen),
        env=os.environ | {"TF_NUM_INTRAOP_THREADS": "2"},
        capture_output=True,
    )
    assert run.returncode == 0, run.stderr.decode()
    results = io.BytesIO(run.stdout)
    for _, outputs in chosen:
        for found, expected in zip(read_arrays(results), outputs, strict=True):
            if expected.dtype == np.int32 or op.endswith(SEARCHES):
                np.testing.assert_array_equal(found, expected)
            else:
                np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max(initial=0) + 1e-7)
