"""The bare ground: plains, hills and mountains, with cliffs, terraces, dikes and ditches."""

import math

import numpy as np

from pointasnl_tf.data_prep.landscapes.bodies import Profile, log_uniform, ripples

_WAVELENGTHS = (400.0, 130.0, 45.0, 15.0, 5.0, 1.7)


def random_ground(random: np.random.Generator, side: float, slope: float) -> Profile:
    """The height at each x, y of a square, in metres. `slope` is the typical rise to a metre."""
    parts = [_hills(random, slope)]
    parts += [_bank(random, side) for _ in range(random.poisson(1.0 + side / 150))]
    if random.random() < 0.15 + slope:
        parts += [_cliff(random, side, slope) for _ in range(random.integers(1, 4))]
    step = random.uniform(1, 3) if slope > 0.08 and random.random() < 0.2 else 0.0

    def height(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        z = np.sum([part(x, y) for part in parts], axis=0)
        return _terraced(z, step) if step else z

    return height


def _hills(random: np.random.Generator, slope: float) -> Profile:
    tilt_x, tilt_y = random.normal(0, 0.6 * slope, 2)
    falloff, roughness = random.uniform(0.45, 0.85), log_uniform(random, 0.004, 0.04)
    octaves = []
    for number, wavelength in enumerate(_WAVELENGTHS):
        frequency = 2 * math.pi / wavelength
        steepness = 0.6 * slope * falloff**number + roughness
        octaves.append((steepness / frequency, ripples(random, frequency), random.random() < 0.3))

    def height(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        z = tilt_x * x + tilt_y * y
        for amplitude, waves, has_ridges in octaves:
            z += amplitude * (-np.abs(waves(x, y)) if has_ridges else waves(x, y))
        return z

    return height


def _line(random: np.random.Generator, side: float, wobble: float) -> Profile:
    """The signed distance from a line that crosses the square, and winds more or less."""
    angle, (x0, y0) = random.uniform(0, 2 * math.pi), random.uniform(0, side, 2)
    bends, crags = ripples(random, 0.03, 3), ripples(random, 0.4, 3)
    return lambda x, y: (
        (x - x0) * math.cos(angle) + (y - y0) * math.sin(angle) + wobble * (10 * bends(x, y) + 0.7 * crags(x, y))
    )


def _bank(random: np.random.Generator, side: float) -> Profile:
    """A dike, an embankment, a ditch or a canal."""
    distance = _line(random, side, float(random.choice([0.0, 0.1, 0.5])))
    height = random.choice([-1, 1]) * log_uniform(random, 0.4, 7)
    half_top = log_uniform(random, 0.3, 5) * max(abs(height), 1) ** 0.7
    run = abs(height) * (0.05 if height < 0 and random.random() < 0.25 else random.uniform(1, 3))
    return lambda x, y: height * np.clip(1 - (np.abs(distance(x, y)) - half_top) / run, 0, 1)


def _cliff(random: np.random.Generator, side: float, slope: float) -> Profile:
    distance, along = _line(random, side, random.uniform(0.3, 1.2)), ripples(random, 0.03, 3)
    height = log_uniform(random, 1, 4 + 40 * slope)
    run = height * log_uniform(random, 0.08, 0.6)
    return lambda x, y: height * np.clip(1 + 0.5 * along(x, y), 0, 2) * np.clip(distance(x, y) / run, -0.5, 0.5)


def _terraced(z: np.ndarray, step: float) -> np.ndarray:
    levels = np.floor(z / step)
    return 0.15 * z + 0.85 * step * (levels + np.clip(6 * (z / step - levels), 0, 1))
