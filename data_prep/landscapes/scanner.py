"""An airborne laser scanner: strips of slanted pulses, each with several echoes, and noise."""

import dataclasses
import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.clouds.units import METER
from pointasnl_tf.data_prep.landscapes.bodies import BUILDING, GROUND, UNKNOWN, Body, Profile, log_uniform, ripples
from pointasnl_tf.tasks.class_table import HIGH_NOISE, LOW_NOISE

_MAX_TILT = 0.5  # Metres sideways to a metre of height.
_DOUBTFUL_HEIGHT = 0.25  # Producers disagree about what lies lower.
_BAND = 8.0  # Pulses are sorted by bands of y, and within each by x.


class _Pulses(NamedTuple):
    """Where each would meet the ground, and its sideways step to a metre of height."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    tilt_x: np.ndarray
    tilt_y: np.ndarray
    strip: np.ndarray


class _Echoes(NamedTuple):
    pulse: np.ndarray
    height: np.ndarray  # Above the pulse's ground.
    label: np.ndarray
    is_last: np.ndarray  # Whether the pulse ends here.


@dataclasses.dataclass(frozen=True)
class Scanner:
    """Lengths are in metres."""

    density: float  # Pulses to a square metre, over all strips.
    num_strips: int
    misalignment: float  # Between strips.
    noise: float
    max_echoes: int
    dead_zone: float  # The least distance between two echoes of a pulse.

    @classmethod
    def random(cls, random: np.random.Generator, density: float) -> Self:
        num_strips = int(random.integers(1, 3 if density < 8 else 7))
        max_echoes = int(random.choice([1, 2, 4, 5, 7], p=[0.08, 0.07, 0.25, 0.3, 0.3]))
        misalignment, noise = log_uniform(random, 0.01, 0.14), log_uniform(random, 0.008, 0.06)
        return cls(density, num_strips, misalignment, noise, max_echoes, log_uniform(random, 0.5, 2.5))

    def scan(self, random: np.random.Generator, side: float, ground: Profile, bodies: Iterable[Body]) -> PointCloud:
        pulses = self._pulses(random, side, ground)
        keys, count = pulses.y // _BAND * 2 * side + pulses.x, len(pulses.x)
        is_indoors = np.zeros(count, bool)
        found = [_Echoes(np.arange(count), np.zeros(count), np.full(count, GROUND), np.ones(count, bool))]
        for body in bodies:
            rows = _rows_near(keys, body, side)
            near = _Pulses(*(values[rows] for values in pulses))
            found += [echoes._replace(pulse=rows[echoes.pulse]) for echoes in _echoes(random, near, body)]
            if body.label == BUILDING and body.underside < 0:
                is_indoors[rows] |= body.place.holds(near.x, near.y, -0.3)
        echoes, fields = self._recorded(_Echoes(*map(np.concatenate, zip(*found, strict=True))))

        x, y, z, tilt_x, tilt_y, strip = (values[echoes.pulse] for values in pulses)
        xyz = np.column_stack([x + tilt_x * echoes.height, y + tilt_y * echoes.height, z + echoes.height])
        xyz += random.normal(0, self.misalignment * np.array([1.5, 1.5, 0.7]), (self.num_strips, 3))[strip]
        xyz += random.normal(0, self.noise, xyz.shape)
        is_doubtful = np.where(echoes.label == GROUND, is_indoors[echoes.pulse], echoes.height < _DOUBTFUL_HEIGHT)
        labels = np.where(is_doubtful, UNKNOWN, echoes.label).astype(np.uint8)
        _add_strays(random, xyz, labels, z)
        cloud = PointCloud(xyz.round(3), fields | {"classification": labels}, unit=METER)
        return cloud.select(np.abs(xyz[:, :2] - side / 2).max(axis=1) < side / 2)

    def _pulses(self, random: np.random.Generator, side: float, ground: Profile) -> _Pulses:
        strips = [self._strip(random, side, number) for number in range(self.num_strips)]
        x, y, tilt_x, tilt_y, strip = map(np.concatenate, zip(*strips, strict=True))
        rows = np.lexsort((x, y // _BAND))
        if random.random() < 0.3:  # Water gives no echo.
            rows = rows[ripples(random, 4 / side + 0.02, 3)(x[rows], y[rows]) < random.uniform(1.0, 1.8)]
        return _Pulses(x[rows], y[rows], ground(x[rows], y[rows]), tilt_x[rows], tilt_y[rows], strip[rows])

    def _strip(self, random: np.random.Generator, side: float, number: int) -> tuple[np.ndarray, ...]:
        """Scan lines across the heading. Each strip but the first may end within the square."""
        spacing, stretch = math.sqrt(self.num_strips / self.density), log_uniform(random, 0.7, 2.2)
        reach = side / math.sqrt(2)
        lines, steps = np.arange(-reach, reach, spacing * stretch), np.arange(-reach, reach, spacing / stretch)
        along, across = (values.ravel() for values in np.meshgrid(lines, steps, indexing="ij"))
        phases, zigzag = random.random((len(lines), 1)), (-1.0) ** np.arange(len(lines))[:, None]
        across = across + np.repeat(phases * spacing / stretch, len(steps))
        along = along + np.repeat(zigzag * random.uniform(0, 0.4) * spacing * stretch, len(steps))
        heading = random.uniform(0, 2 * math.pi)
        cos, sin = math.cos(heading), math.sin(heading)
        x, y = side / 2 + along * cos - across * sin, side / 2 + along * sin + across * cos
        x, y = (values + random.normal(0, spacing * random.uniform(0.02, 0.3), len(x)) for values in (x, y))
        edge = random.uniform(-side / 3, side) if number else side
        is_kept = (x >= 0) & (x < side) & (y >= 0) & (y < side) & (across < edge)
        sideways = np.clip(random.uniform(-0.4, 0.4) + across[is_kept] / 1500, -0.45, 0.45)
        forward = random.choice([0, 0, -0.2, 0.2])
        tilts = (forward * cos - sideways * sin, forward * sin + sideways * cos)
        return x[is_kept], y[is_kept], *tilts, np.full(len(sideways), number)

    def _recorded(self, echoes: _Echoes) -> tuple[_Echoes, dict[str, np.ndarray]]:
        """Those that each pulse gives from the top down until it ends, with their return numbers."""
        echoes = _take(echoes, np.argsort(echoes.pulse * 4096.0 - echoes.height))
        is_first = np.r_[True, np.diff(echoes.pulse) > 0]
        ended = np.cumsum(echoes.is_last) - echoes.is_last
        is_reached = ended == np.maximum.accumulate(ended * is_first)
        is_distinct = is_first | (-np.diff(echoes.height, prepend=0) > self.dead_zone)
        echoes = _take(echoes, is_reached & is_distinct)
        counts = np.bincount(echoes.pulse)
        numbers = np.arange(len(echoes.pulse)) - (np.cumsum(counts) - counts)[echoes.pulse] + 1
        totals = counts[echoes.pulse]
        is_kept = (numbers < self.max_echoes) | (numbers == (totals if self.max_echoes > 1 else 1))
        fields = {"return_number": numbers, "number_of_returns": totals}
        return _take(echoes, is_kept), {
            name: np.minimum(values[is_kept], self.max_echoes).astype(np.uint8) for name, values in fields.items()
        }


def _take(echoes: _Echoes, rows: np.ndarray) -> _Echoes:
    return _Echoes(*(values[rows] for values in echoes))


def _rows_near(keys: np.ndarray, body: Body, side: float) -> np.ndarray:
    """The pulses that may meet a body."""
    place = body.place
    lean = _MAX_TILT * (body.height + (10 if body.base is not None else 1))
    cos, sin = abs(math.cos(place.angle)), abs(math.sin(place.angle))
    reach_x = place.half_length * cos + place.half_width * sin + lean
    reach_y = place.half_length * sin + place.half_width * cos + lean
    bands = np.arange((place.y - reach_y) // _BAND, (place.y + reach_y) // _BAND + 1)
    limits = np.searchsorted(keys, bands[:, None] * 2 * side + np.clip([place.x - reach_x, place.x + reach_x], 0, side))
    return np.concatenate([np.arange(*each) for each in limits])


def _echoes(random: np.random.Generator, pulses: _Pulses, body: Body) -> list[_Echoes]:
    """Each pulse is followed down from where it enters the body, through its top or a side."""
    place = body.place
    starts = place.local(pulses.x - place.x, pulses.y - place.y)
    steps = [np.where(step == 0, 1e-9, step) for step in place.local(pulses.tilt_x, pulses.tilt_y)]
    lowest, highest = np.zeros(len(pulses.x)), np.full(len(pulses.x), np.inf)  # Between the sides.
    for start, step in zip(starts, steps, strict=True):
        middle, half = -start / step, 1 / np.abs(step)
        lowest, highest = np.maximum(lowest, middle - half), np.minimum(highest, middle + half)
    base = np.zeros_like(pulses.z) if body.base is None else body.base - pulses.z
    lowest = np.maximum(lowest, base + body.underside)
    rows = np.flatnonzero((lowest < highest) & (lowest < base + 2 * body.height + 15))
    lowest, highest, level = lowest[rows], highest[rows], base[rows] + body.height

    top = level
    for _ in range(3 if body.label == BUILDING else 2):
        at = np.clip(top, lowest, highest)
        u, v = (np.clip(start[rows] + step[rows] * at, -1, 1) for start, step in zip(starts, steps, strict=True))
        top = level + body.profile(u, v) if body.profile else level
    height = np.minimum(top, highest)
    edge = np.minimum((1 - np.abs(u)) * place.half_length, (1 - np.abs(v)) * place.half_width)
    opacity = np.where((edge < 0.12) & (top < highest), 0.4, 1) * body.opacity  # A pulse splits at an edge.
    layers = []
    for layer in range(body.num_layers):
        height = height - random.exponential(body.depth * (1 + layer), len(rows))
        is_met = (height > lowest) & (random.random(len(rows)) < body.cover)
        is_last = random.random(len(rows)) < opacity
        layers.append(_take(_Echoes(rows, height, np.full(len(rows), body.label), is_last), is_met))
    return layers


def _add_strays(random: np.random.Generator, xyz: np.ndarray, labels: np.ndarray, ground: np.ndarray) -> None:
    """Moves some points under the ground, as reflections do, and into the air, as birds and haze do."""
    for label, least, most in ((LOW_NOISE, -1.2, -40.0), (HIGH_NOISE, 12.0, 120.0)):
        start = ground if label == LOW_NOISE else np.maximum(xyz[:, 2], ground + 25)
        if random.random() < 0.5:
            rows = random.choice(len(xyz), math.ceil(len(xyz) * log_uniform(random, 2e-5, 4e-3)))
            xyz[rows, 2], labels[rows] = start[rows] + least * (most / least) ** random.random(len(rows)), label
        for _ in range(random.poisson(0.4)):  # A swarm, as beside a glass front or in a wisp of cloud.
            distances = np.hypot(*(xyz[:, :2] - xyz[random.integers(len(xyz)), :2]).T)
            is_near = distances < log_uniform(random, 1, 10)
            rows = np.flatnonzero(is_near & (random.random(len(xyz)) < log_uniform(random, 0.02, 0.3)))
            offsets = log_uniform(random, 2, most / least) * least * random.uniform(1, 1.3, len(rows))
            xyz[rows, 2], labels[rows] = start[rows] + offsets, label
