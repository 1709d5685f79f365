"""The network that a training configuration asks for."""

from collections.abc import Mapping
from typing import Any

import keras

from pointasnl_tf.errors import InputError
from pointasnl_tf.models import NETWORKS, NetworkEntry
from pointasnl_tf.tasks.pretrained import load_pretrained
from pointasnl_tf.workflows.training_config import NetworkSettings, TrainingConfig

_VERBS = {"shapes": "classify shapes", "scenes": "label scenes", "parts": "label parts"}


class NetworkChoice:
    """`model`, or else the pretrained network's architecture, or else the `default`, with the options that are set."""

    def __init__(self, config: TrainingConfig, kind: str, default: str) -> None:
        self.config = config
        self.pretrained = None if config.pretrained is None else load_pretrained(config.pretrained)
        fitting = {name: entry for name, entry in NETWORKS.items() if kind in entry.tasks}
        if (name := config.model or default) not in fitting:
            raise InputError(f"`model={name}` cannot {_VERBS[kind]}. Use one of: {', '.join(fitting)}.")
        self.entry, self.parent = fitting[name], None
        if self.pretrained and self.pretrained.labels_points == (kind != "shapes") and not config.preset:
            cls = type(self.pretrained.network)
            if config.model is None or cls is self.entry.cls:
                known = (entry for entry in NETWORKS.values() if entry.cls is cls)
                self.entry, self.parent = next(known, NetworkEntry(cls, (kind,), ())), self.pretrained

    def takes(self) -> set[str]:
        """The settings that have an effect on it."""
        if self.config.make_network:
            return set()
        can_shift = "local_cell" in self.entry.options and self.config.adaptive_sampling is not False
        return {"model", *NetworkSettings.settings().keys() & self.entry.options, *(["shift"] if can_shift else [])}

    def make(self, defaults: Mapping[str, Any], num_classes: int, feature_channels: int, **fixed: Any) -> keras.Model:
        """`defaults` yield to the settings and to a pretrained architecture, and are dropped if it lacks them."""
        keras.utils.set_random_seed(self.config.seed)
        if self.config.make_network:
            return self.config.make_network(num_classes, feature_channels, **fixed)
        options = {**({} if self.parent else defaults), **self._options()}
        options = {name: value for name, value in options.items() if name in self.entry.options}
        make = self.parent.network_for if self.parent else self.entry.cls
        return make(num_classes, feature_channels, **options, **fixed)

    def _options(self) -> dict[str, Any]:
        options = self.config.values(*NetworkSettings.settings())
        if (shift := options.get("shift")) and options.get("adaptive_sampling", True):
            options["adaptive_sampling"] = "average" if shift == "average" else True
        if options.get("repulsion") == "none":
            options |= {"repulsion": "release", "repulsion_weight": 0.0}
        if not all(0 < radius < float("inf") for radius in options.get("radii", ())):
            raise InputError(f"`radii` takes positive numbers, not {options['radii']}.")
        return options
