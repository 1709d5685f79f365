"""Starting a task from the weights of another model, whose classes and features may differ."""

import dataclasses
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from pointasnl_tf import models
from pointasnl_tf.choices import READY_MADE
from pointasnl_tf.errors import InputError
from pointasnl_tf.internals import own_variables, sublayers
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.loading import from_pretrained, load
from pointasnl_tf.tasks.task import Task

logger = logging.getLogger(__name__)

MakeNetwork = Callable[[int, int], keras.Model]  # Takes the numbers of classes and of feature channels.

_OUTPUT_LAYER = "logits"


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """A trained network, and its task unless it comes from a checkpoint of the original code."""

    path: Path
    network: keras.Model
    task: Task | None = None

    @property
    def labels_points(self) -> bool:
        return len(self.network.compute_output_shape((1, 1, 3 + self.network.feature_channels))) == 3

    @property
    def is_for_many_surveys(self) -> bool:
        """Whether its cells and features suit any density, so that adapting it keeps them."""
        return bool(self.task and self.task.provenance.spacing_range)

    def network_for(self, num_classes: int, feature_channels: int, **changes: Any) -> keras.Model:
        """A new network of the same architecture, but for the `changes` to its arguments."""
        changes |= {"num_classes": num_classes, "feature_channels": feature_channels}
        return type(self.network).from_config(self.network.get_config() | changes)

    def copy_into(self, network: keras.Model, classes: ClassTable, origins: Mapping[str, str] | None = None) -> str:
        """Copies each layer that has the same name and shapes, and the outputs of classes that have the same name.

        `origins` names other classes to take outputs from. Returns a report of what was kept.
        """
        sources, targets = dict(_layers(self.network)), dict(_layers(network))
        outputs = targets.pop(_OUTPUT_LAYER, [])
        kept = [name for name in targets if _shapes(sources.get(name, [])) == _shapes(targets[name])]
        if not kept:
            kinds = type(self.network).__name__, type(network).__name__
            raise InputError(f"{self.path} holds a {kinds[0]}, which has no layer in common with a {kinds[1]}.")
        for name in kept:
            for source, target in zip(sources[name], targets[name], strict=True):
                target.assign(source)
        shared = self._copy_outputs(sources.get(_OUTPUT_LAYER, []), outputs, classes.names, origins or {})
        num_kept = sum(int(np.prod(shape)) for name in kept for shape in _shapes(targets[name]))
        fresh = [name for name in targets if name not in kept]
        return (
            f"From {self.path}: kept {len(kept)} of {len(targets)} inner layers, "
            f"{num_kept / network.count_params():.1%} of all weights. New layers: {', '.join(fresh) or 'none'}. "
            f"Outputs kept for the classes: {', '.join(shared) or 'none'}."
        )

    def _copy_outputs(
        self,
        sources: list[keras.Variable],
        targets: list[keras.Variable],
        new: tuple[str, ...],
        origins: Mapping[str, str],
    ) -> list[str]:
        if self.task is None or [each[:-1] for each in _shapes(sources)] != [each[:-1] for each in _shapes(targets)]:
            return []
        old = self.task.classes.names
        shared = {name: origins.get(name, name) for name in new if origins.get(name, name) in old}
        for source, target in zip(sources, targets, strict=True):
            values, trained = target.numpy(), source.numpy()
            for name, origin in shared.items():  # From the end, since a network may have unused first outputs.
                values[..., new.index(name) - len(new)] = trained[..., old.index(origin) - len(old)]
            target.assign(values)
        return [name if name == origin else f"{name} (from {origin})" for name, origin in shared.items()]


def load_pretrained(source: str | os.PathLike | Task | Pretrained) -> Pretrained:
    """Opens a model whose weights a new task is to start from.

    Args:
        source: A `.keras` file, a run's folder, a checkpoint of the original code or its folder, the name of a
            ready-made model, or a task.
    """
    if isinstance(source, Task | Pretrained):
        return source if isinstance(source, Pretrained) else Pretrained(Path("the given task"), source.network, source)
    path = Path(source)
    if path.suffix == ".keras" or (path / "best_model.keras").exists():
        task = load(path)
        return Pretrained(path, task.network, task)
    if str(path) in READY_MADE and not any(path.glob("*.index")):  # A folder of tiles may well have that name too.
        task = from_pretrained(str(path))
        return Pretrained(path, task.network, task)
    return Pretrained(path, models.load_release_checkpoint(path))


def new_network(
    classes: ClassTable,
    feature_channels: int,
    make_network: MakeNetwork,
    pretrained: Pretrained | None,
    origins: Mapping[str, str] | None = None,
) -> keras.Model:
    """A network for a new task, with those weights of `pretrained` that fit it."""
    network = make_network(len(classes), feature_channels)
    logger.info("Network:    %s", type(network).__name__)
    if pretrained:
        logger.info("Weights:    %s", pretrained.copy_into(network, classes, origins))
    return network


def _layers(layer: keras.layers.Layer, name: str = "") -> Iterator[tuple[str, list[keras.Variable]]]:
    """Each layer that has variables of its own, by its path."""
    if variables := own_variables(layer):
        yield name, variables
    for child in sublayers(layer, recursive=False):
        yield from _layers(child, f"{name}/{child.name}".lstrip("/"))


def _shapes(variables: list[keras.Variable]) -> list[tuple[int, ...]]:
    return [tuple(variable.shape) for variable in variables]
