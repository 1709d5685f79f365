import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import pointasnl_tf as pa
from support.clouds_for_ops import make_clouds
from support.gpus import simulate_gpu

POINTS = make_clouds("uniform", 2, 40)


def is_compiled(graph):
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    return any(node.op.startswith("Pointasnl") for node in nodes)


def traces_compiled(dtype=tf.float32, **options):
    function = tf.function(lambda points: pa.ops.knn(points, points, 2), autograph=False, **options)
    return is_compiled(function.get_concrete_function(tf.TensorSpec([1, 5, 3], dtype)).graph.as_graph_def())


def users_model():
    points = keras.Input((None, 3))
    _, features = pa.layers.EncoderLevel((4, 8), stride=4, num_neighbors=4, num_shift_neighbors=2)(points, points)
    return keras.Model(points, keras.layers.GlobalMaxPooling1D()(features))


def test_the_scope_picks_the_form_and_nests():
    with pa.ops.use("portable"):
        with pa.ops.use("compiled"):
            assert traces_compiled()
        assert not traces_compiled()
    assert traces_compiled()
    with pytest.raises(ValueError, match="form must be"), pa.ops.use("fast"):
        pass


def test_xla_float64_and_gpus_get_the_portable_form(monkeypatch):
    assert not traces_compiled(jit_compile=True)
    assert not traces_compiled(tf.float64)
    simulate_gpu(monkeypatch)
    assert not traces_compiled()


def test_stock_export_of_a_users_model_is_portable(tmp_path):
    model = users_model()
    expected = model.predict_on_batch(POINTS)
    model.export(tmp_path, verbose=False)
    saved = saved_model_pb2.SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes())
    assert not is_compiled(saved.meta_graphs[0].graph_def)
    loaded = tf.saved_model.load(tmp_path)
    np.testing.assert_allclose(loaded.serve(POINTS), expected, atol=1e-5)
