"""A stand-in for TF Serving: run_saved_model.c, which holds a SavedModel in a process without Python."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2


class RequestError(Exception):
    pass


def meta_graph(folder):
    (graph,) = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    return graph


@contextlib.contextmanager
def serve(folder, *op_library):
    """Yields `request(signature, **inputs)`. POINTASNL_TEST_LIBTENSORFLOW can name another version's libraries."""
    libraries = Path(os.environ.get("POINTASNL_TEST_LIBTENSORFLOW", tf.sysconfig.get_lib()))
    signatures = meta_graph(folder).signature_def
    with tempfile.TemporaryDirectory() as scratch:
        # TensorFlow is bound when the program starts, because linking against it takes ten seconds.
        code, program = Path(scratch, "code.so"), Path(scratch, "run_saved_model")
        source = Path(__file__).with_name("run_saved_model.c")
        subprocess.run(["cc", "-shared", "-fPIC", source, "-I", tf.sysconfig.get_include(), "-o", code], check=True)
        subprocess.run(["cc", code, "-Wl,--allow-shlib-undefined", "-o", program], check=True)
        environment = {"LD_PRELOAD": "libtensorflow_cc.so.2", "LD_LIBRARY_PATH": libraries, "TF_CPP_MIN_LOG_LEVEL": "2"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([program, folder, *op_library], cwd=scratch, env=environment, **pipes) as server:
            yield lambda signature="serving_default", **inputs: _ask(server, scratch, signatures[signature], inputs)


def _ask(server, scratch, signature, inputs):
    assert set(inputs) == set(signature.inputs)
    outputs, words = dict(signature.outputs), [len(inputs), len(signature.outputs)]
    for name, info in signature.inputs.items():
        value = np.asarray(inputs[name], tf.as_dtype(info.dtype).as_numpy_dtype)
        value.tofile(Path(scratch, name))
        words += [*info.name.split(":"), info.dtype, name, value.ndim, *value.shape]
    for name, info in outputs.items():
        words += [*info.name.split(":"), name]
    print(*words, file=server.stdin, flush=True)
    reply = server.stdout.readline()
    assert reply, "The server died."
    if not reply.startswith("ok"):
        raise RequestError(reply)
    shapes = ([int(size) for size in text.split()] for text in reply.split(";")[1:])
    return {
        name: np.fromfile(Path(scratch, name), tf.as_dtype(info.dtype).as_numpy_dtype).reshape(shape)
        for (name, info), shape in zip(outputs.items(), shapes, strict=True)
    }
