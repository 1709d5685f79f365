"""Reading the TensorFlow 1 checkpoints of the original PointASNL release."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import EllipsisType

import keras
import numpy as np
import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.layers import DecoderLevel, EncoderLevel, Unit
from pointasnl_tf.models.classifier import PointASNLClassifier
from pointasnl_tf.models.network import Network
from pointasnl_tf.models.segmenters import DeepPointASNLSegmenter, PointASNLSegmenter

_SUFFIXES = ("/weights", "/biases", "/bn/gamma", "/bn/beta", "/bn/moving_mean", "/bn/moving_variance")

Part = tuple[keras.Variable, int | EllipsisType]  # One row of a variable, or all of it.


def load_release_checkpoint(path: str | os.PathLike[str], feature_channels: int | None = None) -> Network:
    """Builds the network that a checkpoint of the original code holds, with its weights.

    Args:
        path: The checkpoint's prefix, such as "log/best_model.ckpt", one of its files, or its folder.
        feature_channels: A network without features has the same variables as one with three. Three are assumed;
            pass 0 for a checkpoint that was trained on positions alone.
    """
    prefix = _prefix(Path(path))
    try:
        reader = tf.train.load_checkpoint(prefix)
        names = [name for name in reader.get_variable_to_shape_map() if name.endswith(_SUFFIXES)]
        return network_from_release({name: reader.get_tensor(name) for name in names}, feature_channels)
    except (tf.errors.OpError, IndexError, RuntimeError) as error:
        raise InputError(f"{path} is not a whole TensorFlow checkpoint: {error}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def network_from_release(
    values: Mapping[str, np.ndarray], feature_channels: int | None = None, **kwargs: object
) -> Network:
    """Builds the network that has these variables of the original code. `kwargs` go to its constructor."""
    network = _infer_network(values, feature_channels, kwargs)
    variables = release_variables(network)
    for problem, names in (("lacks", variables.keys() - values), ("has the unknown", values.keys() - variables)):
        if names:
            raise InputError(f"for a {type(network).__name__}, it {problem} variable {min(names)}")
    arrays = {id(variable): variable.numpy() for variable in network.weights}
    for name, parts in variables.items():
        targets = [arrays[id(variable)][index] for variable, index in parts]
        ends = np.cumsum([target.size for target in targets])
        if values[name].size != ends[-1]:
            raise InputError(f"{name} has shape {values[name].shape}, which no {type(network).__name__} has")
        for target, value in zip(targets, np.split(values[name].ravel(), ends[:-1]), strict=True):
            target[...] = value.reshape(target.shape)
    network.set_weights(list(arrays.values()))
    return network


def release_variables(network: Network) -> dict[str, list[Part]]:
    """For each variable of the original code, the parts of ours that hold its values, flattened and in order."""
    variables: dict[str, list[Part]] = {}
    for scope, unit in _release_units(network).items():
        variables[f"{scope}/weights"] = [(unit.kernel, ...)]
        if not unit.normalize:
            variables[f"{scope}/biases"] = [(unit.bias, ...)]
            continue
        for row, name in enumerate(("bn/gamma", "bn/beta", "biases")):
            variables[f"{scope}/{name}"] = [(unit.gamma_beta_bias, row)]
        for row, name in enumerate(("bn/moving_mean", "bn/moving_variance")):
            variables[f"{scope}/{name}"] = [(unit.moving_mean_variance, row)]
    for i, level in enumerate(getattr(network, "decoder", ()), 1):
        if isinstance(level, DecoderLevel):
            variables[f"fa_layer{i}/decode_after_conv/weights"].append((level.feature_kernel, ...))
        else:
            variables[f"fa_layer{i}/conv_0/weights"].insert(0, (level.feature_kernel, ...))
    return variables


def _prefix(path: Path) -> str:
    if path.is_dir():
        found = sorted(path.glob("*.index"))
        if len(found) != 1:
            raise InputError(f"{path} holds {len(found)} checkpoints: name one, as in {path / 'best_model.ckpt'}")
        path = found[0]
    if path.suffix in (".index", ".meta") or path.suffix.startswith(".data-"):
        path = path.with_suffix("")
    if not Path(f"{path}.index").is_file():
        raise FileNotFoundError(f"{path} is no checkpoint: there is no {path.name}.index")
    return str(path)


def _infer_network(values: Mapping[str, np.ndarray], feature_channels: int | None, kwargs: dict) -> Network:
    kinds: list[tuple[type, str, str]] = [
        (PointASNLClassifier, "layer1", "fc3"),
        (DeepPointASNLSegmenter, "layer0", "fc0"),
        (PointASNLSegmenter, "layer1", "fc2"),
    ]
    found = [kind for kind in kinds if {f"{kind[1]}/skip/weights", f"{kind[2]}/weights"} <= values.keys()]
    if not found:
        raise InputError("it holds none of the original code's three networks")
    cls, first, last = found[0]
    channels = values[f"{first}/skip/weights"].shape[-2] - 6
    query = values.get("layer1/layer1/conv_query/weights")
    shifts = any(name.endswith("conv_kv_ds/weights") for name in values)
    first_shifts = "layer1/layer1/layer1/conv_kv_ds/weights" in values
    if cls is PointASNLClassifier and (shifts != first_shifts or query is None or query.shape[-2] != 3 + channels):
        raise InputError("it was trained at exactly 512 points, where the original code builds another first level")
    if feature_channels is not None and (feature_channels or 3) != channels:
        raise InputError(f"its network takes {channels} feature channels, not {feature_channels}")
    return cls(
        values[f"{last}/weights"].shape[-1],
        channels if feature_channels is None else feature_channels,
        shifts,
        **kwargs,
    )


def _release_units(network: Network) -> dict[str, Unit]:
    if isinstance(network, PointASNLClassifier):
        units = {"fc1": network.head[0], "fc2": network.head[1], "fc3": network.logits}
        for i, (level, pooling) in enumerate(zip(network.encoder, network.poolings, strict=True), 1):
            units |= _level_units(f"layer{i}", level)
            units |= {f"layer3_{i}/conv{j}": unit for j, unit in enumerate(pooling.mlp)}
        return units

    deep = isinstance(network, DeepPointASNLSegmenter)
    units = {"fc1": network.head, "fc0" if deep else "fc2": network.logits}
    if deep:
        units |= _level_units("layer0", network.stem)
    for i, (level, decoder) in enumerate(zip(network.encoder, network.decoder, strict=True), 1):
        if deep:
            units |= _level_units(f"layer{i}_1", level) | _level_units(f"layer{i}_2", network.residuals[i - 1])
            units[f"fa_layer{i}/conv_0"] = decoder.project
        else:
            units |= _level_units(f"layer{i}", level)
            units[f"fa_layer{i}/decode_weight_net/wconv0"] = decoder.weight_net
            units[f"fa_layer{i}/decode_after_conv"] = decoder.project
        units |= {f"fa_layer{i}/conv_{j}": unit for j, unit in enumerate(decoder.mlp, 1)}
    return units


def _level_units(scope: str, level: EncoderLevel) -> dict[str, Unit]:
    units = {
        "skip": level.skip,
        "aggregation": level.aggregate,
        "weight_net/wconv0": level.cell.weight_net,
        "after_conv": level.cell.project,
        **{f"conv{i}": unit for i, unit in enumerate(level.cell.mlp)},
    }
    if level.use_nonlocal:
        units[f"{scope}/conv_kv"] = level.nonlocal_cell.key_value
        units[f"{scope}/conv_query"] = level.nonlocal_cell.query
        units[f"{scope}/conv_back_project"] = level.nonlocal_cell.project
    if level.num_shift_neighbors:
        units[f"{scope}/{scope}/conv_kv_ds"] = level.shifter.key_value
        units[f"{scope}/{scope}/conv_query_ds"] = level.shifter.query
        units[f"{scope}/{scope}/mlp2_0"] = level.shifter.hidden
        units[f"{scope}/{scope}/mlp2_1"] = level.shifter.logits
    return {f"{scope}/{name}": unit for name, unit in units.items()}
