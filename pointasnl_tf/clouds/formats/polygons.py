"""Faces as OFF and PLY store them: a count, then that many vertex numbers."""

import numpy as np

from pointasnl_tf.clouds.formats.numbers import parse_numbers
from pointasnl_tf.errors import InputError


def triangulate(polygons: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """int64 (F, 3) fans, from an (P, corners) array or from polygons of mixed sizes."""
    if isinstance(polygons, list):
        sizes = sorted({len(polygon) for polygon in polygons})
        groups = [triangulate(np.array([each for each in polygons if len(each) == size])) for size in sizes]
        return np.concatenate([np.empty((0, 3), np.int64), *groups])
    fans = np.array([(0, corner, corner + 1) for corner in range(1, polygons.shape[1] - 1)], np.int64)
    return polygons[:, fans].reshape(-1, 3).astype(np.int64)


def parse_faces(lines: bytes, count_column: int = 0) -> np.ndarray:
    """Triangles from text with a face on each line. Values after the vertex numbers, such as colours, are ignored."""
    first = count_column + 1
    try:
        rows = parse_numbers(lines)
        if (rows[:, count_column] == rows[0, count_column]).all() and rows[0, count_column] <= rows.shape[1] - first:
            return triangulate(rows[:, first : first + int(rows[0, count_column])])
    except ValueError:
        pass  # Lines of mixed lengths need the slow way.
    polygons = []
    for values in filter(None, map(bytes.split, lines.splitlines())):
        count = int(values[count_column])
        if len(values) < first + count:
            raise InputError(f"a face of {count} corners lists only {len(values) - first}")
        polygons.append(np.array(values[first : first + count], np.int64))
    return triangulate(polygons)
