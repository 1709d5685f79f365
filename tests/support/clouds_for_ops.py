"""Small clouds of the kinds that trouble geometry code, and brute-force answers in NumPy."""

import numpy as np
from hypothesis import strategies as st

KINDS = ("uniform", "lattice", "repeated", "flat", "equal", "far", "stray")


def make_clouds(kind, batch, count, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-1, 1, (batch, count, 3))
    if kind == "lattice":
        points = np.round(points * 3) / 4
    elif kind == "repeated":
        points = points[:, rng.integers(max(count // 4, 1), size=count)]
    elif kind == "flat":
        points[..., 2] = 0
    elif kind == "equal":
        points[:] = 0.5
    elif kind == "far":
        points += 50
    elif kind == "stray":
        points[:, :1] = 1e5
    return points.astype(np.float32)


clouds = st.builds(make_clouds, st.sampled_from(KINDS), st.just(2), st.integers(1, 300), st.integers(0, 99))


def squared_distances(points, queries):
    """(batch, queries, points), rounded as the ops round them."""
    squares = np.square(queries[:, :, None] - points[:, None])
    return squares[..., 0] + squares[..., 1] + squares[..., 2]
