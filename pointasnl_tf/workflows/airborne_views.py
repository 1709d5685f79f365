"""What the model for airborne surveys trains on: changed pieces of real surveys, and generated landscapes."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.clouds.units import METER, METERS_PER_UNIT
from pointasnl_tf.data_prep.landscapes import landscape
from pointasnl_tf.data_prep.landscapes.bodies import log_uniform, ripples
from pointasnl_tf.tasks.setup.scale import count_cells

RETURNS = ("return_number", "number_of_returns")
ANY_NOISE = 32

# Low vegetation reaches down to where producers disagree, water lies where the ground would, and 7 may be any noise.
_RELABELED = {3: 0, 9: 2, 7: ANY_NOISE}
_PIECE_CELLS = 150_000
_BALANCE = 1200  # A survey of n cells gives this many times sqrt(n), so that large ones do not drown the others.
_MIN_THINNED = 12_000
_FIRST_LANDSCAPE = 1_000_000  # Lower seeds are left for the demo and the tests.


def read_survey(path: Path) -> clouds.PointCloud:
    """In metres, with only its returns and its labels."""
    cloud = clouds.read(path).in_meters()
    labels = cloud.true_labels
    labels = np.select([labels == old for old in _RELABELED], list(_RELABELED.values()), labels)
    fields = {name: cloud[name] for name in RETURNS if name in cloud}
    return clouds.PointCloud(cloud.xyz, fields | {"label": labels}, path=path, unit=METER, up="z")


def piece(cloud: clouds.PointCloud, num_points: int, random: np.random.Generator) -> clouds.PointCloud:
    """A square with so many points, around a random one."""
    if len(cloud) <= num_points:
        return cloud
    x, y = (np.abs(cloud.xyz[:, axis] - at) for axis, at in enumerate(cloud.xyz[random.integers(len(cloud)), :2]))
    return cloud.select(np.argpartition(np.maximum(x, y), num_points)[:num_points])


class Views(Sequence):
    """Each is made from its number when it is asked for."""

    def __init__(self, paths: Sequence[Path], num_landscapes: int, cell_size: float, seed: int) -> None:
        self.num_landscapes, self.seed = num_landscapes, seed
        self._read = functools.lru_cache(1)(read_survey)
        self.pieces: list[tuple[Path, int]] = []
        for path in paths:
            cloud = self._read(path)
            cells = count_cells(cloud.xyz, cell_size)
            kept = min(cells, _PIECE_CELLS)
            self.pieces += [(path, len(cloud) * kept // cells)] * math.ceil(_BALANCE * math.sqrt(cells) / kept)

    def __len__(self) -> int:
        return len(self.pieces) + self.num_landscapes

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        random = np.random.default_rng([self.seed, index])
        if index < len(self.pieces):
            path, num_points = self.pieces[index]
            cloud = _from_another_flight(piece(self._read(path), num_points, random), random)
        else:
            cloud = landscape(_FIRST_LANDSCAPE * (1 + self.seed) + index - len(self.pieces))
        if random.random() < 0.08 and _density(cloud) > 2:  # As in a file that does not state its feet.
            cloud.xyz = cloud.xyz / METERS_PER_UNIT["ft"]
        cloud.up = "z"
        return cloud


def _from_another_flight(cloud: clouds.PointCloud, random: np.random.Generator) -> clouds.PointCloud:
    """Turned, and perhaps sparser, on hills, in strips that disagree, or without echoes."""
    share = max(log_uniform(random, 0.1, 1), 0.3 / _density(cloud), _MIN_THINNED / len(cloud))
    cloud = cloud.select(random.random(len(cloud)) < (share if random.random() < 0.2 else 1))
    angle = random.uniform(0, 2 * math.pi)
    cos, sin = math.cos(angle), math.sin(angle)
    xyz = (cloud.xyz - cloud.xyz[0]) @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) * random.uniform(0.9, 1.15)
    if random.random() < 0.25:
        frequency = log_uniform(random, 0.01, 0.1)
        xyz[:, 2] += random.uniform(0, 0.25) / frequency * ripples(random, frequency)(xyz[:, 0], xyz[:, 1])
    cloud.xyz = xyz + random.uniform(0, 100, 3)
    if random.random() < 0.25:
        num_strips = random.integers(2, 5)
        strips = np.repeat(np.arange(num_strips), len(cloud))
        rows = np.flatnonzero(random.random(len(strips)) < random.uniform(0.4, 0.9))
        cloud = cloud.select(rows % len(cloud))
        cloud.xyz += random.normal(0, [0.2, 0.2, 0.08], (num_strips, 3))[strips[rows]]
    if random.random() < 0.08:
        cloud = cloud.with_fields(**{name: np.ones(len(cloud), np.uint8) for name in RETURNS})
    return cloud


def _density(cloud: clouds.PointCloud) -> float:
    return len(cloud) / max(np.ptp(cloud.xyz[:, :2], axis=0).prod(), 1)
