"""Writing a task as a SavedModel in TF Serving's layout."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.choices import FORMS, Form
from pointasnl_tf.clouds import atomic_path
from pointasnl_tf.errors import InputError
from pointasnl_tf.ops.device import for_a_cpu
from pointasnl_tf.tasks.signatures import DEFAULT_COLOR_RANGE, trace_signatures
from pointasnl_tf.training.reports import write_json

FORMAT_VERSION = 1

_INSTRUCTIONS = """\
This model uses the compiled ops of pointasnl-tf, so stock TF Serving cannot load it. For that, export it again
without `--ops compiled`.

Load {library} before the model, and keep the other libraries beside it. It needs TensorFlow 2.20 or
later on the kind of system and processor that exported it, and neither Python nor pointasnl-tf.

    Python:  tf.load_op_library("assets.extra/{library}"), then tf.saved_model.load(".")
    C:       TF_LoadLibrary("assets.extra/{library}", status), then TF_LoadSessionFromSavedModel(...)

Where pointasnl-tf is installed and imported, its own copy is loaded already: do not load a second.
"""


def export(task: Any, path: str | os.PathLike, form: Form = "portable", num_votes: int = 1) -> Path:
    """See `Task.export`."""
    if form not in FORMS:
        raise InputError(f"ops must be one of {', '.join(FORMS)}, not {form!r}.")
    if num_votes < 1:
        raise InputError(f"num_votes must be at least 1, not {num_votes}.")
    folder = _version_folder(Path(path))
    root = tf.Module()
    root.weights = [weight.value for weight in task.network.variables]
    with ops.use(form), for_a_cpu(), atomic_path(folder) as temporary:
        signatures = trace_signatures(task, num_votes)
        tf.saved_model.save(
            root, temporary, signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        )
        classes = [{"id": id_, "name": name} for id_, name in zip(task.classes.ids, task.classes.names, strict=True)]
        write_json(temporary / "assets/classes.json", {"classes": classes, "unlabeled_id": task.classes.unlabeled_id})
        write_json(temporary / "assets/inputs.json", _describe_inputs(task, form, num_votes))
        extra = temporary / "assets.extra"
        extra.mkdir()
        _write_requests(task, signatures, extra)
        if form == "compiled":
            for file in ops.library_files():
                shutil.copy(file, extra)
            (temporary / "README.txt").write_text(_INSTRUCTIONS.format(library=ops.library_files()[0].name))
    return folder


def _version_folder(path: Path) -> Path:
    if not _is_version(path):
        path /= str(max((int(folder.name) for folder in path.glob("*") if _is_version(folder)), default=0) + 1)
    if path.is_file() or any(path.glob("*")):
        raise FileExistsError(
            f"{path} exists, and a server may be using it. Export to {path.parent} for a new version."
        )
    return path


def _is_version(path: Path) -> bool:
    return path.name.isascii() and path.name.isdigit()


def _describe_inputs(task: Any, form: str, num_votes: int) -> dict[str, Any]:
    features = [task.describe_feature(name) for name in task.features]
    settings = {"format_version": FORMAT_VERSION, "task": type(task).__name__, "ops": form, "num_votes": num_votes}
    return settings | {"points": task.describe_points(), "features": features}


def _write_requests(task: Any, signatures: dict[str, Any], folder: Path) -> None:
    """A warm-up request for each signature, since a server optimises each on its first use, and one for curl."""
    points = task.example_points()[None]
    features = np.ones((*points.shape[:2], len(task.features)))
    values = {"points": points, "features": features, "meters_per_unit": [1], "color_range": [DEFAULT_COLOR_RANGE]}
    values["inputs"] = np.pad(points, [(0, 0), (0, 0), (0, signatures["network"].inputs[0].shape[2] - 3)])
    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
        for name, function in signatures.items():
            specs = tf.nest.flatten(function.structured_input_signature)
            inputs = {spec.name: np.asarray(values[spec.name], spec.dtype.as_numpy_dtype) for spec in specs}
            writer.write(_prediction_log(name, inputs))
            if name == "serving_default":
                request = {"inputs": {key: value.tolist() for key, value in inputs.items()}}
                (folder / "example_request.json").write_text(json.dumps(request))


def _prediction_log(signature: str, inputs: dict[str, np.ndarray]) -> bytes:
    """A PredictionLog message. Its own package, tensorflow-serving-api, would force an upgrade of TensorFlow."""
    request = _field(1, _field(3, signature.encode()))  # model_spec.signature_name
    for name, value in inputs.items():
        request += _field(2, _field(1, name.encode()) + _field(2, tf.make_tensor_proto(value).SerializeToString()))
    return _field(6, _field(1, request))  # predict_log.request


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited field of a protocol buffer."""
    header, size = [number << 3 | 2], len(content)
    while size > 127:
        header.append(size & 127 | 128)
        size >>= 7
    return bytes([*header, size]) + content
