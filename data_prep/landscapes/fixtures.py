"""What is neither ground, plant nor building: vehicles, fences, poles and power lines."""

from collections.abc import Iterator

import numpy as np

from pointasnl_tf.data_prep.landscapes.bodies import OTHER, Body, Place, log_uniform


def vehicle(random: np.random.Generator, x: float, y: float, angle: float) -> Body:
    kind = random.random()
    if kind < 0.15:  # A van, a lorry or a container.
        place = Place(x, y, angle, log_uniform(random, 2.4, 7), random.uniform(0.95, 1.25))
        return Body(place, OTHER, random.uniform(1.9, 3.6), underside=0.3)
    place, height = Place(x, y, angle, random.uniform(1.8, 2.4), random.uniform(0.8, 0.95)), random.uniform(1.35, 1.7)
    outline = ((-1, -0.4, -0.1, random.uniform(0.45, 0.85), 1), (-0.75, -0.5, 0, 0, -0.5))
    return Body(
        place, OTHER, height, lambda u, v: np.interp(u, *outline) - 0.2 * v**4, 0.25, cover=random.uniform(0.75, 1)
    )


def car_park(random: np.random.Generator, place: Place) -> Iterator[Body]:
    fullness = random.uniform(0.2, 0.9)
    for v in np.arange(-1, 1, 7 / place.half_width)[:8]:
        for u in np.arange(-1, 1, 2.6 / place.half_length)[:25]:
            if random.random() < fullness:
                yield vehicle(random, *place.at(u, v), place.angle + np.pi / 2)


def fence(random: np.random.Generator, place: Place) -> Body:
    """A fence or a garden wall along the place's length."""
    line = place._replace(half_width=random.uniform(0.04, 0.18))
    return Body(line, OTHER, random.uniform(0.8, 2.2), cover=random.uniform(0.3, 1), opacity=random.uniform(0.2, 1))


def street_furniture(random: np.random.Generator, x: float, y: float) -> Iterator[Body]:
    place = Place(x, y, random.uniform(0, np.pi), 0.12, 0.12)
    if random.random() < 0.5:  # A bin, a bench or a stack of goods.
        yield Body(place.part(0, 0, *random.uniform(0.25, 1.1, 2)), OTHER, random.uniform(0.5, 1.6))
        return
    height = random.uniform(2.5, 11)
    yield Body(place, OTHER, height, opacity=0.5)
    yield Body(place.part(5, 0, 0.7, 0.18), OTHER, height, underside=height - 0.2, opacity=0.5)


def power_line(random: np.random.Generator, place: Place) -> Iterator[Body]:
    """Sagging wires along the place's length, between masts."""
    height, count = log_uniform(random, 8, 40), random.integers(2, 6)
    span = 5 * height
    for u in np.arange(-1, 1, span / place.half_length):
        mast = place.part(u, 0, 0.02 * height, 0.06 * height)
        yield Body(mast, OTHER, height, cover=0.35, opacity=0.2, depth=0.25 * height, num_layers=3)
        for offset in np.linspace(-0.12, 0.12, count) * height / place.half_width:
            wire = place.part(u + span / 2 / place.half_length, offset, span / 2, 0.09)
            yield Body(wire, OTHER, height, lambda u, v: 0.15 * height * (u * u - 1), 0.85 * height, opacity=0.02)
