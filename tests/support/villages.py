"""A made-up airborne tile, in which the height above the ground is needed to tell the classes apart."""

import numpy as np

from pointasnl_tf.clouds import PointCloud
from support.scans import MAP_ORIGIN, write_las

GROUND, TREE, ROOF = 2, 5, 6
_POINTS_PER_SQUARE_METER = 8
_PLOT = 15.0


def village(seed=0, side=45.0, corner=(0, 0)):
    """Gentle ground with a flat roof or a tree on each plot. Colour and intensity only hint at the class."""
    random = np.random.default_rng(seed)
    count = int(_POINTS_PER_SQUARE_METER * side**2)
    flat = random.uniform(0, side, (count, 2))
    height, label = np.zeros(count), np.full(count, GROUND)
    for plot in np.ndindex(int(side // _PLOT), int(side // _PLOT)):
        offsets = flat - (np.array(plot) + random.uniform(0.4, 0.6, 2)) * _PLOT
        if random.random() < 0.55:
            rows = (np.abs(offsets) < random.uniform(3, 6, 2)).all(axis=1)
            height[rows], label[rows] = random.uniform(3, 9), ROOF
        else:
            rows = (np.linalg.norm(offsets, axis=1) < random.uniform(3, 5)) & (random.random(count) < 0.8)
            height[rows], label[rows] = random.uniform(3, 10, rows.sum()), TREE
    x, y = (flat + corner).T
    z = 40 + 0.4 * np.sin(x / 17) + 0.3 * np.cos(y / 13) + height + random.normal(0, 0.03, count)
    intensity = random.normal(np.where(label == TREE, 700, 1000), 150).clip(1).astype(np.uint16)
    color = random.normal(np.where(label[:, None] == TREE, (90, 120, 90), 115), 20).clip(0, 255).astype(np.uint8)
    xyz = (np.column_stack([x, y, z]) + MAP_ORIGIN).round(3)
    return PointCloud(xyz, {"intensity": intensity, "color": color, "classification": label})


def write_village(path, *arguments, **settings):
    cloud = village(*arguments, **settings)
    return write_las(path, cloud.xyz, crs="EPSG:2154", **cloud.fields)
