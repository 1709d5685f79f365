"""The one shape that everything on the ground is made of."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

UNKNOWN, OTHER, GROUND, VEGETATION, BUILDING = 0, 1, 2, 5, 6

Profile = Callable[[np.ndarray, np.ndarray], np.ndarray]  # A height for each place u, v, which run from -1 to 1.


class Place(NamedTuple):
    """A rectangle on the map."""

    x: float
    y: float
    angle: float
    half_length: float
    half_width: float

    def local(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Offsets on the map, as shares of the half length and the half width."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return (x * cos + y * sin) / self.half_length, (y * cos - x * sin) / self.half_width

    def at(self, u: Any, v: Any) -> tuple[Any, Any]:
        """The x and y of places u, v, which are numbers or arrays."""
        along, across = u * self.half_length, v * self.half_width
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return self.x + along * cos - across * sin, self.y + along * sin + across * cos

    def part(self, u: float, v: float, half_length: float, half_width: float, turn: float = 0.0) -> Place:
        """Another rectangle, around the place u, v of this one."""
        return Place(*self.at(u, v), self.angle + turn, half_length, half_width)

    def holds(self, x: np.ndarray, y: np.ndarray, margin: np.ndarray | float = 0.0) -> np.ndarray:
        u, v = self.local(x - self.x, y - self.y)
        return (np.abs(u) < 1 + margin / self.half_length) & (np.abs(v) < 1 + margin / self.half_width)

    @property
    def radius(self) -> float:
        return math.hypot(self.half_length, self.half_width)


@dataclasses.dataclass(frozen=True)
class Body:
    """An upright prism with a shaped top.

    Attributes:
        height: Of its highest parts above its base.
        profile: The top, as a height above `height`, or NaN where there is none. By default it is flat.
        underside: Its height above the base, if it does not stand on the ground.
        base: The height that the others count from. By default they follow the ground.
        cover: The share of the pulses that give an echo where they meet it.
        opacity: The share of those that end there.
        depth: The mean distance that a pulse goes into it before each echo, as in foliage.
        num_layers: How many echoes one pulse may give in it.
    """

    place: Place
    label: int
    height: float
    profile: Profile | None = None
    underside: float = -math.inf
    base: float | None = None
    cover: float = 1.0
    opacity: float = 1.0
    depth: float = 0.0
    num_layers: int = 1


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def ripples(random: np.random.Generator, frequency: float, count: int = 4) -> Profile:
    """Smooth noise with a deviation of about 1, and about this many radians to a unit of length."""
    along, across = random.normal(0, frequency, (2, count, 1)).astype(np.float32)
    phases = random.uniform(0, 2 * math.pi, (count, 1)).astype(np.float32)
    return lambda u, v: np.sin(along * np.float32(u) + across * np.float32(v) + phases).sum(axis=0) * (2 / count) ** 0.5
