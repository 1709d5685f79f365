"""The requests and the client in docs/serving.md, against a real export."""

import concurrent.futures
import json
import re
from pathlib import Path

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from support.c_server import meta_graph, serve
from support.toy_scenes import color_reader, toy_scene

PAGE = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
    def __init__(self, folder, ask):
        self.folder, self.ask = folder, ask
        self.signatures = meta_graph(folder).signature_def

    def Predict(self, request, context=None):
        name = request.model_spec.signature_name or "serving_default"
        for key, tensor in request.inputs.items():
            declared = self.signatures[name].inputs[key]
            assert tensor.dtype == declared.dtype
            assert tf.TensorShape(tensor.tensor_shape).is_compatible_with(declared.tensor_shape)
        answer = self.ask(name, **{key: tf.make_ndarray(tensor) for key, tensor in request.inputs.items()})
        return predict_pb2.PredictResponse(outputs={key: tf.make_tensor_proto(value) for key, value in answer.items()})

    def rest(self, text):
        """Takes the row and the column format of TF Serving's REST API."""
        body = json.loads(text)
        name = body.get("signature_name", "serving_default")
        columns = body.get("inputs") or {key: [row[key] for row in body["instances"]] for key in body["instances"][0]}
        declared = self.signatures[name].inputs
        inputs = {key: tf.make_tensor_proto(value, declared[key].dtype) for key, value in columns.items()}
        response = self.Predict(predict_pb2.PredictRequest(model_spec={"signature_name": name}, inputs=inputs))
        return tf.make_ndarray(response.outputs["labels"])


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = color_reader().export(tmp_path_factory.mktemp("serving"))
    with serve(folder) as ask:
        yield Service(folder, ask)


def test_the_rest_requests(service):
    assert [service.rest(text).tolist() for text in blocks("json")] == [[[0, 0]], [[0, 0]]]  # Red is the floor.
    assert service.rest((service.folder / "assets.extra" / "example_request.json").read_text()).shape == (1, 1024)


def test_the_grpc_client(service):
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(service, server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    client, cloud = {}, toy_scene(300)
    exec(blocks("python")[0], client)
    server.start()
    try:
        labels = client["label"](cloud.xyz, np.column_stack([cloud["red"], cloud["green"], cloud["blue"]]), address)
    finally:
        server.stop(None)
    labelled = cloud.labels != 255
    np.testing.assert_array_equal(labels[labelled], cloud.labels[labelled])
