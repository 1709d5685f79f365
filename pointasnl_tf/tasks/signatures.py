"""The graphs of an export: a task's own `predict_points`, behind the checks and conversions that a request needs.

Every input and output has a leading axis of clouds. A server that batches requests joins them along that axis, and
would otherwise merge the scenes of two clients into one.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from pointasnl_tf.clouds import COLOR
from pointasnl_tf.clouds.cloud import ODD_COLOR_SHARE

DEFAULT_COLOR_RANGE = 255.0


def trace_signatures(task: Any, num_votes: int) -> dict[str, Any]:
    """Concrete functions by signature name, on whichever form of the ops is in use."""
    width = len(task.features)
    network_width = 3 + (task.encoding.channels if hasattr(task, "encoding") else width)  # An encoding adds heights.
    cloud = [tf.TensorSpec([None, 3], tf.float64), tf.TensorSpec([None, width], tf.float32)]
    predict = tf.function(lambda points, features: task.predict_points(points, features, num_votes), autograph=False)
    predict = predict.get_concrete_function(*cloud)

    plain = {"points": tf.TensorSpec([None, None, 3], tf.float64)}
    units = {"meters_per_unit": tf.TensorSpec([None], tf.float64)}
    if width:
        plain["features"] = tf.TensorSpec([None, None, width], tf.float64)
    if set(task.features) & set(COLOR):
        units["color_range"] = tf.TensorSpec([None], tf.float64)

    def labels(**request: tf.Tensor) -> dict[str, tf.Tensor]:
        return _answer(task, predict, ("labels",), **request)

    def probabilities(**request: tf.Tensor) -> dict[str, tf.Tensor]:
        return _answer(task, predict, ("labels", "probabilities"), **request)

    def network(inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        inputs = _checked(inputs, [-1, -1, network_width], f"inputs must have shape (clouds, points, {network_width})")
        usable = (tf.size(inputs) > 0) & tf.reduce_all(tf.math.is_finite(inputs))
        inputs = _after(usable, inputs, "inputs must hold at least one point, and only finite numbers")
        return {"logits": tf.cast(task(inputs, training=False), tf.float32)}

    return {
        "serving_default": _trace(labels, plain),
        "probabilities": _trace(probabilities, plain),
        "labels_with_units": _trace(labels, plain | units),
        "probabilities_with_units": _trace(probabilities, plain | units),
        "network": _trace(network, {"inputs": tf.TensorSpec([None, None, network_width], tf.float32)}),
    }


def _trace(function: Callable, specs: dict[str, tf.TensorSpec]) -> Any:
    named = {name: tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in specs.items()}
    return tf.function(function, autograph=False).get_concrete_function(**named)


def _answer(
    task: Any,
    predict: Any,
    outputs: tuple[str, ...],
    points: tf.Tensor,
    features: tf.Tensor | None = None,
    meters_per_unit: tf.Tensor | None = None,
    color_range: tf.Tensor | None = None,
) -> dict[str, tf.Tensor]:
    points = _checked(points, [-1, -1, 3], "points must have shape (clouds, points, 3)")
    num_clouds, num_points, width = tf.shape(points)[0], tf.shape(points)[1], len(task.features)
    if features is None:
        features = tf.zeros([num_clouds, num_points, 0], tf.float64)
    else:
        wanted = f"features must have a row for each point, and {width} columns ({', '.join(task.features)})"
        features = _checked(features, [num_clouds, num_points, width], wanted)
    meters_per_unit = _per_cloud(meters_per_unit, "meters_per_unit", 1.0, num_clouds)
    color_range = _per_cloud(color_range, "color_range", DEFAULT_COLOR_RANGE, num_clouds)
    ids = tf.constant([task.classes.unlabeled_id, *task.classes.ids], tf.int64)

    def answer_cloud(number: tf.Tensor) -> dict[str, tf.Tensor]:
        scaled = _scaled_features(features[number], task.features, color_range[number])
        indices, probabilities = predict(points[number] * meters_per_unit[number], scaled)
        answers = {"labels": tf.gather(ids, indices + 1), "probabilities": probabilities}
        return {name: answers[name] for name in outputs}

    dtypes = {name: tf.int64 if name == "labels" else tf.float32 for name in outputs}
    numbers = _after(num_clouds > 0, tf.range(num_clouds), "points must hold at least one cloud")
    return tf.map_fn(answer_cloud, numbers, fn_output_signature=dtypes, parallel_iterations=1)


def _scaled_features(features: tf.Tensor, names: tuple[str, ...], color_range: tf.Tensor) -> tf.Tensor:
    """What `PointCloud.features` gives. Colours are refused if more than a few lie beyond the stated range."""
    features = tf.where(tf.math.is_finite(features), features, 0)
    is_color = [name in COLOR for name in names]
    if any(is_color):
        colors = tf.gather(features, [column for column, found in enumerate(is_color) if found], axis=1)
        brightest, num_odd = tf.reduce_max(colors), ODD_COLOR_SHARE * tf.math.count_nonzero(colors, dtype=tf.float64)
        above_one, too_bright = (
            tf.math.count_nonzero(colors > top * 1.001, dtype=tf.float64) for top in (1, color_range)
        )
        fractions = (color_range > 1) & (above_one <= num_odd) & tf.reduce_any(colors != tf.floor(colors))
        fits = ~fractions & (too_bright <= num_odd)
        hint = "Scale them, or state color_range through a signature that ends in _with_units."
        features = _after(fits, features, "The colours reach", brightest, "but their range is", color_range, hint)
        features = tf.where(is_color, tf.minimum(features / color_range, 1), features)
    return tf.cast(features, tf.float32)


def _per_cloud(values: tf.Tensor | None, name: str, default: float, num_clouds: tf.Tensor) -> tf.Tensor:
    if values is None:
        return tf.fill([num_clouds], tf.constant(default, tf.float64))
    values = _checked(values, [num_clouds], f"{name} must be a list with one number for each cloud")
    return _after(tf.reduce_all((values > 0) & tf.math.is_finite(values)), values, f"{name} must be positive")


def _checked(tensor: tf.Tensor, sizes: list, message: str) -> tf.Tensor:
    """Checks a shape, in which -1 is any size, when the graph runs: a server passes on whatever it is sent."""
    shape = tf.raw_ops.Shape(input=tensor)  # tf.shape would answer from the declared shape.
    leading = tf.pad(shape, [[0, len(sizes)]])[: len(sizes)]
    fits = tf.reduce_all((leading == tf.stack(sizes)) | (tf.stack(sizes) < 0))
    return _after(fits & (tf.raw_ops.Rank(input=tensor) == len(sizes)), tensor, f"{message}, but the shape is", shape)


def _after(condition: tf.Tensor, tensor: tf.Tensor, *message: str | tf.Tensor) -> tf.Tensor:
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=list(message), summarize=8)]):
        return tf.identity(tensor)
