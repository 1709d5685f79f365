"""Buildings, from sheds to halls, with many kinds of roof."""

import dataclasses
import math
from collections.abc import Callable, Iterator

import numpy as np

from pointasnl_tf.data_prep.landscapes.bodies import BUILDING, Body, Place, Profile, log_uniform

Roof = Callable[[np.random.Generator, Place], Profile | None]


def building(random: np.random.Generator, place: Place, base: float) -> Iterator[Body]:
    """One that fills the place, and stands at the height `base`. Its kind follows from its size."""
    if place.half_width < 2.5:
        yield _wing(random, place, base, random.uniform(2, 3.2), (_flat, _flat, _sloping, _gabled))
    elif place.half_width < 9:
        yield from _house(random, place, base)
    elif place.half_width < 35 and random.random() < 0.35:
        yield from _block(random, place, base)
    else:
        yield from _hall(random, place, base)


def _house(random: np.random.Generator, place: Place, base: float) -> Iterator[Body]:
    height = log_uniform(random, 2.4, 8) if random.random() < 0.7 else log_uniform(random, 8, 45)
    roofs = (_gabled, _gabled, _gabled, _hipped, _hipped, _mansard, _flat, _flat, _flat, _sloping)
    count = max(1, round(place.half_length / random.uniform(3, 12)))
    for u in (2 * np.arange(count) + 1) / count - 1:
        own = place.part(u, random.normal(0, 0.06), place.half_length / count, place.half_width)
        main = _wing(random, own, base, height * random.uniform(0.85, 1.15), roofs)
        yield main
        yield from _on_the_roof(random, main, random.poisson(2))
        for _ in range(random.poisson(0.9)):
            length, width = random.uniform(1.5, 4.5, 2)
            annex = own.part(random.uniform(-1, 1), int(random.choice([-1, 1])), length, width, math.pi / 2)
            yield _wing(random, annex, base, random.uniform(2.2, max(height, 2.5)), roofs)
        for level in np.arange(2.8, height - 1, 2.8) if random.random() < 0.3 else ():
            balcony = own.part(0, 1, 0.7 * own.half_length, 1.3)
            yield Body(balcony, BUILDING, level + 0.2, underside=level - 0.2, base=base)


def _block(random: np.random.Generator, place: Place, base: float) -> Iterator[Body]:
    """Houses around a yard."""
    depth = min(random.uniform(4, 7), 0.6 * place.half_width)
    for side in (-1, 1):
        yield from _house(random, place.part(0, side * (1 - depth / place.half_width), place.half_length, depth), base)
        end = place.part(side * (1 - depth / place.half_length), 0, place.half_width, depth, math.pi / 2)
        yield from _house(random, end, base)


def _hall(random: np.random.Generator, place: Place, base: float) -> Iterator[Body]:
    height = log_uniform(random, 3.5, 22)
    roofs = (_flat, _flat, _flat, _flat, _sloping, _gabled, _saw_tooth, _saw_tooth, _ridged, _vaulted, _domed)
    main = _wing(random, place, base, height, roofs)
    yield main
    area = place.half_length * place.half_width
    yield from _on_the_roof(random, main, min(random.poisson(area * log_uniform(random, 0.002, 0.06)), 60))
    for _ in range(random.poisson(2)):
        sizes = random.uniform(0.1, 0.5, 2) * (place.half_length, place.half_width)
        part = place.part(*random.uniform(-0.9, 0.9, 2), *sizes)
        yield _wing(random, part, base, max(height * random.uniform(0.4, 1.8), 2.5), roofs)
    if random.random() < 0.3:  # Rows of solar panels or skylights.
        field = place.part(0, 0, *random.uniform(0.3, 0.9, 2) * (place.half_length, place.half_width))
        period, lift = random.uniform(1.5, 6), random.uniform(0.3, 1.2)
        yield _raised(main, field, lambda u, v: lift * (v * field.half_width / period % 1), random.uniform(0.3, 1))


def _wing(random: np.random.Generator, place: Place, base: float, height: float, roofs: tuple[Roof, ...]) -> Body:
    profile = roofs[random.integers(len(roofs))](random, place)
    body = Body(place, BUILDING, height, profile, base=base, depth=log_uniform(random, 0.003, 0.04))
    if random.random() < (0.3 if place.half_width > 9 else 0.06):  # Glass lets a part of each pulse through.
        return dataclasses.replace(body, cover=random.uniform(0.6, 1), opacity=random.uniform(0.2, 0.95))
    return body


def _on_the_roof(random: np.random.Generator, under: Body, count: int) -> Iterator[Body]:
    """Chimneys, dormers and machinery."""
    for _ in range(count):
        u, v = random.uniform(-0.75, 0.75, 2)
        sizes = (log_uniform(random, 0.3, 1 + under.place.half_width / 6) for _ in range(2))
        rise = under.profile(np.array([u]), np.array([v]))[0] if under.profile else 0.0
        if np.isfinite(rise):
            height = under.height + rise + random.uniform(0.4, 2.5)
            yield Body(under.place.part(u, v, *sizes), BUILDING, height, underside=under.height, base=under.base)


def _raised(under: Body, place: Place, lift: Profile, opacity: float) -> Body:
    scale_u, scale_v = place.half_length / under.place.half_length, place.half_width / under.place.half_width

    def profile(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return lift(u, v) + (under.profile(u * scale_u, v * scale_v) if under.profile else 0)

    return Body(place, BUILDING, under.height, profile, under.height, under.base, opacity=opacity)


def _rise(random: np.random.Generator, half_span: float) -> float:
    return min(half_span * math.tan(math.radians(random.uniform(12, 55))), random.uniform(3, 10))


def _flat(random: np.random.Generator, place: Place) -> Profile | None:
    if random.random() < 0.4:
        return None
    parapet = random.uniform(0.1, 1.1)
    edge_u, edge_v = 1 - 0.35 / place.half_length, 1 - 0.35 / place.half_width
    return lambda u, v: parapet * ((np.abs(u) > edge_u) | (np.abs(v) > edge_v))


def _sloping(random: np.random.Generator, place: Place) -> Profile:
    rise = _rise(random, place.half_width) * random.uniform(0.1, 0.5)
    return lambda u, v: rise * (v + 1)


def _gabled(random: np.random.Generator, place: Place) -> Profile:
    rise = _rise(random, place.half_width)
    return lambda u, v: rise * (1 - np.abs(v))


def _hipped(random: np.random.Generator, place: Place) -> Profile:
    rise, ratio = _rise(random, place.half_width), place.half_length / place.half_width
    return lambda u, v: rise * np.minimum(1 - np.abs(v), ratio * (1 - np.abs(u)))


def _mansard(random: np.random.Generator, place: Place) -> Profile:
    hipped, knee = _hipped(random, place), random.uniform(1.5, 3.5)
    return lambda u, v: np.minimum(4 * hipped(u, v), knee + 0.25 * hipped(u, v))


def _saw_tooth(random: np.random.Generator, place: Place) -> Profile:
    span, steep = random.uniform(2.5, 10), random.uniform(0.03, 0.35)
    rise = span * random.uniform(0.2, 0.55)
    return lambda u, v: rise * np.interp(u * place.half_length / span % 1, (0, steep, 1), (0, 1, 0))


def _ridged(random: np.random.Generator, place: Place) -> Profile:
    """Many low gables side by side, as on a greenhouse."""
    span = log_uniform(random, 3, 20)
    rise = span * random.uniform(0.1, 0.3)
    return lambda u, v: rise * np.abs(2 * (v * place.half_width / span % 1) - 1)


def _vaulted(random: np.random.Generator, place: Place) -> Profile:
    count = random.choice([1, 1, 2, 4, 8])
    rise = min(place.half_width / count * random.uniform(0.2, 0.8), 15)
    return lambda u, v: rise * np.sqrt(1 - ((v + 1) * count % 2 - 1) ** 2)


def _domed(random: np.random.Generator, place: Place) -> Profile:
    rise = min(place.half_width * random.uniform(0.05, 0.6), 15)
    return lambda u, v: rise * np.maximum(1 - u * u - v * v, 0)
