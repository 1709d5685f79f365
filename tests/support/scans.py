"""Small made-up scans and files."""

import laspy
import numpy as np
import pyproj

from pointasnl_tf.clouds import PointCloud

MAP_ORIGIN = np.array([700_000.0, 4_500_000.0, 0.0])


def random_cloud(num_points=200, seed=0):
    """Millimetre coordinates on a map, with colour, intensity and labels."""
    random = np.random.default_rng(seed)
    fields = {
        "intensity": random.integers(0, 4000, num_points).astype(np.uint16),
        "color": random.integers(0, 256, (num_points, 3)).astype(np.uint8),
        "label": random.integers(1, 4, num_points),
    }
    return PointCloud((random.uniform(0, 50, (num_points, 3)) + MAP_ORIGIN).round(3), fields)


def write_las(path, xyz, point_format=3, version=None, crs=None, **dimensions):
    """Writes with laspy alone. Names that the point format lacks become extra dimensions."""
    header = laspy.LasHeader(point_format=point_format, version=version or ("1.4" if point_format > 3 else "1.2"))
    header.scales, header.offsets = np.full(3, 0.001), np.floor(xyz.min(axis=0))
    if crs:
        header.add_crs(pyproj.CRS(crs))
    for name, values in dimensions.items():
        if name not in header.point_format.dimension_names:
            header.add_extra_dim(laspy.ExtraBytesParams(name, values.dtype))
    las = laspy.LasData(header)
    las.x, las.y, las.z = xyz.T
    for name, values in dimensions.items():
        las[name] = values
    path.parent.mkdir(parents=True, exist_ok=True)
    las.write(path)
    return path


def street(num_points=4000, seed=0, corner=(0, 0)):
    """A 20 m tile on a map: ground (2) with a grid of low blocks (6), which are brighter."""
    random = np.random.default_rng(seed)
    flat = random.uniform(0, 20, (num_points, 2))
    is_block = (flat % 5 > 2).all(axis=1)
    xyz = np.column_stack([flat + corner, 0.1 * is_block + random.normal(0, 0.01, num_points)])
    intensity = (300 + 600 * is_block + random.normal(0, 60, num_points)).astype(np.uint16)
    return PointCloud((xyz + MAP_ORIGIN).round(3), {"intensity": intensity, "label": 2 + 4 * is_block})


def write_street(path, seed=0, corner=(0, 0), **dimensions):
    cloud = street(seed=seed, corner=corner)
    fields = {"intensity": cloud["intensity"], "classification": cloud.labels} | dimensions
    return write_las(path, cloud.xyz, crs="EPSG:2154", **fields)
