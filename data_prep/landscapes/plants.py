"""Trees, shrubs, hedges and crops."""

import dataclasses
from collections.abc import Iterator
from typing import Self

import numpy as np

from pointasnl_tf.data_prep.landscapes.bodies import VEGETATION, Body, Place, log_uniform, ripples


@dataclasses.dataclass(frozen=True)
class Flora:
    """What the plants of one place and season have in common."""

    tree_height: float
    conifer_share: float
    leafiness: float  # From 0 in winter to 1 in a thick summer canopy.

    @classmethod
    def random(cls, random: np.random.Generator) -> Self:
        return cls(log_uniform(random, 6, 32), float(random.choice([0.0, 0.2, 0.9])), random.random())

    def tree(self, random: np.random.Generator, x: float, y: float) -> Iterator[Body]:
        height = self.tree_height * random.uniform(0.45, 1.2)
        is_conifer = random.random() < self.conifer_share
        radius = 0.7 + height * (random.uniform(0.08, 0.18) if is_conifer else random.uniform(0.15, 0.35))
        crown = height * random.uniform(0.4, 0.9)
        leafiness = max(self.leafiness, 0.6) if is_conifer else self.leafiness
        yield _crown(random, x, y, radius, height, crown, 1.0 if is_conifer else 0.45, leafiness)
        trunk = 0.08 + 0.008 * height
        yield Body(Place(x, y, 0, trunk, trunk), VEGETATION, height - crown / 2, opacity=0.6)

    def shrub(self, random: np.random.Generator, x: float, y: float) -> Body:
        height = log_uniform(random, 0.4, 4.5)
        leafiness = random.uniform(self.leafiness, 1.2)
        return _crown(random, x, y, height * random.uniform(0.4, 1.2) + 0.2, height, height, 0.4, leafiness)

    def hedge(self, random: np.random.Generator, place: Place) -> Body:
        height, lumps = log_uniform(random, 0.6, 4), ripples(random, 1.2)
        roughness, rounding = height * log_uniform(random, 0.01, 0.15), height * random.uniform(0, 0.4)

        def profile(u: np.ndarray, v: np.ndarray) -> np.ndarray:
            return roughness * lumps(u * place.half_length, v * place.half_width) - rounding * v**4

        depth, opacity = log_uniform(random, 0.05, 0.3), random.uniform(0.5, 1)
        return Body(place, VEGETATION, height, profile, cover=0.97, opacity=opacity, depth=depth, num_layers=2)

    def thicket(self, random: np.random.Generator, place: Place) -> Body:
        """Crops, reeds or undergrowth, with gaps."""
        height, lumps, gaps = log_uniform(random, 0.4, 3), ripples(random, 1.5), ripples(random, 0.25)
        roughness, threshold = height * log_uniform(random, 0.05, 0.4), random.uniform(-2, 0.5)

        def profile(u: np.ndarray, v: np.ndarray) -> np.ndarray:
            along, across = u * place.half_length, v * place.half_width
            return roughness * lumps(along, across) - height * np.clip(2 * (threshold - gaps(along, across)), 0, 2)

        cover, opacity = random.uniform(0.25, 0.95), random.uniform(0.4, 0.95)
        return Body(place, VEGETATION, height, profile, cover=cover, opacity=opacity, depth=0.25 * height)


def _crown(
    random: np.random.Generator,
    x: float,
    y: float,
    radius: float,
    height: float,
    length: float,
    pointedness: float,
    leafiness: float,
) -> Body:
    place = Place(x, y, random.uniform(0, np.pi), radius * random.uniform(1, 1.25), radius)
    lumps, lumpiness = ripples(random, 2 + 0.6 * radius), random.uniform(0.03, 0.14)

    def profile(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        bumps = lumpiness * lumps(u, v)
        distance = np.hypot(u, v) * 1.1 + bumps
        shape = np.maximum(1 - np.abs(distance) ** (1 / pointedness), 0) ** pointedness
        return np.where(distance < 1, length * (0.8 * (shape - 1) + 0.6 * bumps), np.nan)

    cover, opacity, depth = 0.3 + 0.62 * leafiness, 0.12 + 0.5 * leafiness, length * (0.24 - 0.17 * leafiness)
    return Body(place, VEGETATION, height, profile, height - length, None, cover, opacity, depth, num_layers=3)
