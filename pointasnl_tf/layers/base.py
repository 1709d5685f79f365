"""What all layers and networks share."""

import inspect
from collections.abc import Collection
from typing import Any, Self

import keras
import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.ops import cuda, device, precision

FORMAT_VERSION = 1
"""Of a layer's config, and of the names and order of its sublayers and variables in a `.keras` file."""

Shape = tuple[int | None, ...]

serializable = keras.saving.register_keras_serializable("pointasnl_tf")


def require_choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


class Layer(keras.layers.Layer):
    """A layer whose constructor arguments are all attributes, and make up its config.

    A mixed-precision policy applies only to the factors of its matrix products: see `ops.precision`.
    """

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with precision.use(self.compute_dtype):
            return super().__call__(*args, **kwargs)

    @property
    def supports_jit(self) -> bool:
        """Keras turns XLA on if the machine has a GPU, even an unused one. It would then shut out our kernels."""
        has_kernels = cuda.LOADED or not device.is_gpu()
        return self._supports_jit and not (has_kernels and tf.config.list_physical_devices("GPU"))

    @supports_jit.setter
    def supports_jit(self, value: bool) -> None:
        self._supports_jit = value

    @property
    def input_dtype(self) -> str:
        """Under mixed precision, positions and features still pass between layers in float32."""
        return self.variable_dtype

    @classmethod
    def argument_names(cls) -> list[str]:
        return [name for name in inspect.signature(cls.__init__).parameters if name not in ("self", "kwargs")]

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "trainable": self.trainable,
            "dtype": keras.dtype_policies.serialize(self.dtype_policy),
            "format_version": FORMAT_VERSION,
            **{name: getattr(self, name) for name in self.argument_names()},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = dict(config)
        version = arguments.pop("format_version", FORMAT_VERSION)
        if version > FORMAT_VERSION:
            raise InputError(f"this {cls.__name__} was saved in format {version}: upgrade pointasnl-tf to load it")
        return cls(**arguments)
