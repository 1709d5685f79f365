import numpy as np
import pytest
import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.ops import library

CLOUD = np.zeros((2, 5, 3), "float32")
INDICES = np.zeros((2, 4, 3), "int32")
ERRORS = (ValueError, tf.errors.InvalidArgumentError)


def spoiled(array, value):
    array = array.copy()
    array.flat[-1] = value
    return array


CASES = [
    ("points must have shape", ops.farthest_point_sample, (CLOUD[0], 2)),
    ("points must have shape", ops.farthest_point_sample, (CLOUD[..., :2], 2)),
    ("points must be float", ops.farthest_point_sample, (INDICES, 2)),
    ("points must be finite", ops.farthest_point_sample, (spoiled(CLOUD, np.nan), 2)),
    ("points must not be an empty", ops.farthest_point_sample, (CLOUD[:, :0], 2)),
    ("num_samples", ops.farthest_point_sample, (CLOUD, -1)),
    ("queries must be finite", ops.knn, (CLOUD, spoiled(CLOUD, np.inf), 2)),
    ("queries.* batch size", ops.knn, (CLOUD, CLOUD[:1], 2)),
    ("queries must be float32", ops.knn, (CLOUD, CLOUD.astype("float64"), 2)),
    ("points must not be an empty", ops.knn, (CLOUD[:, :0], CLOUD, 2)),
    ("k must", ops.knn, (CLOUD, CLOUD, 1.5)),
    ("radius", ops.ball_query, (CLOUD, CLOUD, float("nan"), 2)),
    ("points must be finite", ops.ball_query, (spoiled(CLOUD, np.nan), CLOUD, 1.0, 2)),
    ("points must be finite", ops.directional_neighbors, (spoiled(CLOUD, np.nan), 1.0)),
    ("up_axis", ops.directional_neighbors, (CLOUD, 1.0, 1, 3)),
    ("neighbors must lie in", ops.group, (CLOUD, spoiled(INDICES, 5))),
    ("neighbors must lie in", ops.group_max, (CLOUD, spoiled(INDICES, -1))),
    ("neighbors must lie in", ops.group, (CLOUD, spoiled(INDICES.astype("int64"), 2**32))),
    ("neighbors must be integers", ops.group, (CLOUD, CLOUD)),
    ("neighbors.* batch size", ops.group, (CLOUD, INDICES[:1])),
    ("features.* number of points", ops.interpolate, (CLOUD, CLOUD[:, :4], CLOUD)),
]


@pytest.mark.parametrize(("message", "op", "arguments"), CASES)
def test_the_error_names_the_argument(form, message, op, arguments):
    with form(), pytest.raises(ERRORS, match=message):
        op(*arguments)


@pytest.mark.parametrize(("message", "op", "arguments"), [case for case in CASES if "shape" not in case[0]])
def test_also_when_sizes_are_unknown_until_the_graph_runs(form, message, op, arguments):
    arrays = [value for value in arguments if isinstance(value, np.ndarray)]
    specs = [tf.TensorSpec([None] * array.ndim, array.dtype) for array in arrays]
    traced = tf.function(lambda *tensors: op(*tensors, *arguments[len(arrays) :]), specs, autograph=False)
    with form(), pytest.raises(ERRORS, match=message):
        traced(*arrays)


def test_an_output_too_large_for_memory_is_an_error():
    points = np.zeros((1, 100_000, 3), "float32")
    with pytest.raises(tf.errors.ResourceExhaustedError):
        ops.knn(points, points, 2**31 - 1)


def test_kernels_check_shapes_themselves():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"kernel must have shape \(6, units\), not \(5, 2\)"):
        library.run("dense", [CLOUD, CLOUD], tf.zeros([5, 2]), None, None, 1.0)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"center_term must have shape \(2, centers, 3\)"):
        library.run("edge_sums", CLOUD, CLOUD[:1], INDICES, None)
    with pytest.raises(tf.errors.InvalidArgumentError, match="neighbors must lie in"):
        library.run("edge_sums", CLOUD, CLOUD[:, :4], INDICES + 5, None)
