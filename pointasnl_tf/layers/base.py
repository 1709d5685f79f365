"""What all layers and networks share."""

import inspect
from typing import Any, Self

import keras

FORMAT_VERSION = 1
"""Of a layer's config, and of the names and order of its sublayers and variables in a `.keras` file."""

Shape = tuple[int | None, ...]

serializable = keras.saving.register_keras_serializable("pointasnl_tf")


class Layer(keras.layers.Layer):
    """A layer whose constructor arguments are all attributes, and make up its config."""

    def get_config(self) -> dict[str, Any]:
        arguments = list(inspect.signature(type(self).__init__).parameters.values())[1:]
        return {
            "name": self.name,
            "trainable": self.trainable,
            "dtype": keras.dtype_policies.serialize(self.dtype_policy),
            "format_version": FORMAT_VERSION,
            **{a.name: getattr(self, a.name) for a in arguments if a.kind is not a.VAR_KEYWORD},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = dict(config)
        version = arguments.pop("format_version", FORMAT_VERSION)
        if version > FORMAT_VERSION:
            raise ValueError(f"this {cls.__name__} was saved in format {version}: upgrade pointasnl-tf to load it")
        return cls(**arguments)
