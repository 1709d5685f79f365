"""The base of layers that are made of units."""

from collections.abc import Sequence
from typing import Any

from pointasnl_tf.errors import InputError
from pointasnl_tf.layers.base import Layer
from pointasnl_tf.layers.unit import Unit

# The shapes of positions and of neighbour indices.
POINTS = (None, None, 3)
NEIGHBORS = (None, None, None)


def as_widths(widths: Sequence[int]) -> tuple[int, ...]:
    if not widths:
        raise InputError("widths must hold at least one width")
    return tuple(widths)


class Block(Layer):
    """A layer whose sublayers share its dtype and its `l2`, the weight of sum(kernel²) / 2 in the losses."""

    def __init__(self, l2: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.l2 = l2

    def add(self, cls: type, name: str, shapes: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
        """Makes a sublayer, and builds it for call arguments of these shapes."""
        layer = cls(*args, l2=self.l2, trainable=self.trainable, dtype=self.dtype_policy, name=name, **kwargs)
        layer.build(*shapes)  # At once: a fused op may use its variables without ever calling it.
        return layer

    def add_unit(self, name: str, channels: int, units: int, **kwargs: Any) -> Unit:
        return self.add(Unit, name, [(None, channels)], units, **kwargs)

    def add_units(self, name: str, channels: int, widths: Sequence[int]) -> list[Unit]:
        """Units that feed one another."""
        inputs = (channels, *widths)
        return [self.add_unit(f"{name}_{i}", inputs[i], width) for i, width in enumerate(widths)]
