"""What stands where: a square of land is cut into plots, and each is put to one use."""

import math
from collections.abc import Iterator

import numpy as np

from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.data_prep.landscapes import fixtures
from pointasnl_tf.data_prep.landscapes.bodies import Body, Place, Profile, log_uniform
from pointasnl_tf.data_prep.landscapes.buildings import building
from pointasnl_tf.data_prep.landscapes.ground import random_ground
from pointasnl_tf.data_prep.landscapes.plants import Flora
from pointasnl_tf.data_prep.landscapes.scanner import Scanner
from pointasnl_tf.errors import InputError

_USES = ("homes", "works", "wood", "field", "park", "car_park")
# For each kind of landscape: its share, the least and most length of a plot, the steepest slope, and the uses' shares.
KINDS = {
    "village": (0.32, (22, 50), 0.35, (0.62, 0.03, 0.1, 0.1, 0.12, 0.03)),
    "city": (0.25, (30, 110), 0.15, (0.15, 0.6, 0.03, 0.0, 0.14, 0.08)),
    "industry": (0.08, (90, 280), 0.06, (0.0, 0.7, 0.05, 0.07, 0.06, 0.12)),
    "country": (0.13, (40, 120), 0.35, (0.08, 0.07, 0.25, 0.45, 0.15, 0.0)),
    "mountain": (0.22, (50, 120), 0.9, (0.04, 0.0, 0.6, 0.18, 0.18, 0.0)),
}
_PULSES = 160_000
_MAX_PULSES = 20_000_000


def landscape(
    seed: int, kind: str | None = None, density: float | None = None, side: float | None = None
) -> PointCloud:
    """A labelled airborne scan in metres, with `return_number` and `number_of_returns`. Each seed gives another.

    Its `classification` is ground (2), vegetation (5), building (6), other (1), noise (7 and 18), or 0 where
    producers would disagree: within 0.25 m of the ground, and on a floor that is seen through glass.

    Args:
        seed: Decides all that the other arguments leave open.
        kind: "village", "city", "industry", "country" or "mountain".
        density: Pulses to a square metre.
        side: The side of the square, in metres.
    """
    random = np.random.default_rng(seed)
    kind = kind or str(random.choice(list(KINDS), p=[row[0] for row in KINDS.values()]))
    if kind not in KINDS:
        raise InputError(f"`kind` is one of {', '.join(KINDS)}, not {kind!r}.")
    _, lengths, steepest, shares = KINDS[kind]
    if density is None:
        density = log_uniform(random, 0.4, 4) if random.random() < 0.2 else log_uniform(random, 6, 90)
        density = min(density, 10) if kind == "industry" else density
    if side is None:
        side = float(np.clip(math.sqrt(_PULSES / max(density, 1)), 260 if kind == "industry" else 85, 330))
    if not (density > 0 and 10 <= side <= 2000 and 100 <= density * side**2 <= _MAX_PULSES):
        raise InputError(f"`side` must be 10 to 2,000 m, and with `density` give 100 to {_MAX_PULSES:,} pulses.")
    slope = random.uniform(0.15, steepest) if kind == "mountain" else log_uniform(random, 0.004, steepest)
    ground = random_ground(random, side, slope)
    land = _Land(random, ground, side)
    whole = Place(side / 2, side / 2, random.uniform(0, math.pi), 0.72 * side, 0.72 * side)
    for plot in _plots(random, whole, random.uniform(*lengths)):
        if max(abs(plot.x - whole.x), abs(plot.y - whole.y)) < side / 2 + 0.7 * plot.radius:
            getattr(land, str(random.choice(_USES, p=shares)))(plot)
    if random.random() < 0.15:
        land.bodies += fixtures.power_line(random, whole.part(0, random.uniform(-0.5, 0.5), 0.7 * side, 1, 0.3))
    return Scanner.random(random, density).scan(random, side, ground, land.bodies)


def _plots(random: np.random.Generator, place: Place, length: float) -> Iterator[Place]:
    """Halves a place across its length, with a street in some of the cuts, until the parts are short enough."""
    if place.half_length < place.half_width:
        place = place.part(0, 0, place.half_width, place.half_length, math.pi / 2)
    if 2 * place.half_length < length * random.uniform(0.8, 1.5):
        yield place
        return
    share, street = random.uniform(0.35, 0.65), min(float(random.choice([0.0, 2.5, 5.0])), 0.15 * place.half_length)
    for u, part in ((share - 1, share), (share, 1 - share)):
        yield from _plots(random, place.part(u, 0, part * place.half_length - street, place.half_width), length)


class _Land:
    """Gathers the bodies. It has a method for each use of a plot."""

    def __init__(self, random: np.random.Generator, ground: Profile, side: float) -> None:
        self.random, self.ground, self.side = random, ground, side
        self.flora = Flora.random(random)
        self.bodies: list[Body] = []

    def homes(self, plot: Place) -> None:
        draw = self.random.uniform
        length, width = plot.half_length * draw(0.25, 0.9), min(plot.half_width * draw(0.3, 0.7), draw(3.5, 8))
        house = plot.part(draw(-0.15, 0.15), draw(-0.4, 0.4), max(length, 3), max(width, 2.6), draw(-0.1, 0.1))
        self._build(house)
        for _ in range(self.random.poisson(0.8)):
            u, v = draw(-0.8, 0.8), float(self.random.choice([-0.8, 0.8]))
            self._build(plot.part(u, v, draw(1.5, 4), draw(1.2, 2.4)))
        self._garden(plot, house, log_uniform(self.random, 0.3, 4))

    def works(self, plot: Place) -> None:
        shares = self.random.uniform(0.6, 0.95, 2)
        main = plot.part(0, 0, shares[0] * plot.half_length, min(shares[1] * plot.half_width, 110))
        self._build(main)
        self._garden(plot, main, log_uniform(self.random, 0.2, 2))

    def wood(self, plot: Place) -> None:
        flora = Flora.random(self.random) if self.random.random() < 0.3 else self.flora
        crown_area = math.pi * (0.7 + 0.18 * flora.tree_height) ** 2
        for x, y in self._spots(plot, min(self.random.uniform(0.5, 1.8) / crown_area, 0.04)):
            self.bodies += flora.tree(self.random, x, y)
        self.bodies += [flora.shrub(self.random, *spot) for spot in self._spots(plot, self.random.uniform(0, 0.012))]
        if self.random.random() < 0.6:
            self.bodies.append(flora.thicket(self.random, plot))

    def field(self, plot: Place) -> None:
        crop = self.random.random()
        if crop < 0.3:
            self.bodies.append(self.flora.thicket(self.random, plot))
        elif crop < 0.42:  # A vineyard or an orchard.
            rows = np.arange(-0.9, 0.9, self.random.uniform(2.2, 5) / plot.half_width)
            self.bodies += [self.flora.hedge(self.random, plot.part(0, v, plot.half_length, 0.45)) for v in rows]
        self._border(plot)

    def park(self, plot: Place) -> None:
        self._garden(plot, None, log_uniform(self.random, 0.3, 3))

    def car_park(self, plot: Place) -> None:
        self.bodies += fixtures.car_park(self.random, plot)
        self._garden(plot, None, 0.2)

    def _build(self, place: Place) -> None:
        """It stands at about the highest ground that it covers, so that no hill comes through its roof."""
        corners = np.array([place.at(u, v) for u in (-1, 0, 1) for v in (-1, 0, 1)])
        heights = self.ground(*corners.T)
        if np.ptp(heights) < 12:
            self.bodies += building(self.random, place, float(heights.max() - min(0.4 * np.ptp(heights), 1.5)))

    def _garden(self, plot: Place, built: Place | None, lushness: float) -> None:
        random = self.random
        for x, y in self._spots(plot, 0.002 * lushness, built):
            self.bodies += self.flora.tree(random, x, y)
        self.bodies += [self.flora.shrub(random, *spot) for spot in self._spots(plot, 0.005 * lushness, built)]
        self.bodies += [fixtures.vehicle(random, *spot, plot.angle) for spot in self._spots(plot, 0.0015, built)]
        for x, y in self._spots(plot, 0.002, built):
            self.bodies += fixtures.street_furniture(random, x, y)
        self._border(plot)

    def _border(self, plot: Place) -> None:
        sides = [(0, v, plot.half_length, 0.0) for v in (-1, 1)] + [
            (u, 0, plot.half_width, math.pi / 2) for u in (-1, 1)
        ]
        for u, v, half_length, turn in sides:
            kind = self.random.random()
            line = plot.part(u, v, half_length * self.random.uniform(0.3, 1), self.random.uniform(0.3, 1.1), turn)
            if kind < 0.3:
                self.bodies.append(self.flora.hedge(self.random, line))
            elif kind < 0.45:
                self.bodies.append(fixtures.fence(self.random, line))

    def _spots(self, plot: Place, density: float, built: Place | None = None) -> list[tuple[float, float]]:
        """Random places within the plot and the square, and clear of what is built."""
        count = self.random.poisson(4 * plot.half_length * plot.half_width * density)
        x, y = plot.at(*self.random.uniform(-1, 1, (2, count)))
        is_free = np.maximum(np.abs(x - self.side / 2), np.abs(y - self.side / 2)) < self.side / 2 + 5
        if built:
            is_free &= ~built.holds(x, y, 1.5)
        return list(zip(x[is_free].tolist(), y[is_free].tolist(), strict=True))
