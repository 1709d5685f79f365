"""Sampling and neighbour search beside fpsample, pykdtree, pynanoflann and SciPy, index building included."""

from collections.abc import Callable, Iterator
from functools import partial

import fpsample
import numpy as np
import pykdtree.kdtree
import pynanoflann
import scipy.spatial
import tensorflow as tf

from pointasnl_tf import ops
from pointasnl_tf.experiments.benchmarks import inputs
from pointasnl_tf.experiments.benchmarks.stopwatch import cores, median_seconds

# Samples or queries, points, and neighbours (none for sampling). The last three are sizes that nothing was tuned to.
_ROWS = [
    (512, 1024, None),
    (1024, 8192, None),
    (16384, 123_389, None),
    (512, 1024, 32),
    (1024, 8192, 32),
    (8192, 8192, 16),
    (123_389, 123_389, 16),
    (625, 5000, None),
    (5000, 40_960, 20),
    (40_960, 40_960, 3),
]

Peer = tuple[str, Callable[[], object]]


def _sampling_peers(points: np.ndarray, count: int) -> Iterator[Peer]:
    for height in range(3, min(11, int(np.log2(len(points))))):
        yield f"fpsample, h={height}", partial(fpsample.bucket_fps_kdline_sampling, points, count, h=height)


def _search_peers(points: np.ndarray, queries: np.ndarray, k: int) -> Iterator[Peer]:
    def nanoflann(jobs: int) -> object:
        tree = pynanoflann.KDTree(n_neighbors=k)
        tree.fit(points)
        return tree.kneighbors(queries, n_jobs=jobs)

    yield "pykdtree", lambda: pykdtree.kdtree.KDTree(points).query(queries, k=k)
    for jobs in (1, cores()):
        yield "pynanoflann", partial(nanoflann, jobs)
        yield "SciPy", partial(lambda jobs: scipy.spatial.KDTree(points).query(queries, k, workers=jobs), jobs)


def main() -> None:
    scan, source = inputs.sweep()
    print(f"Geometry on {source}, {cores()} threads, {ops.instruction_set()}.\n")
    print("| Work | Ours, ms | Fastest peer | Its ms | Speed-up |\n|---|--:|---|--:|--:|")
    for count, size, k in _ROWS:
        points = scan[np.sort(np.random.default_rng(0).permutation(len(scan))[:size])]
        tensor = tf.constant(points[None])
        if k is None:
            work, peers = f"Sample {count:,} of {len(points):,}", _sampling_peers(points, count)
            ours: Callable[[], object] = partial(ops.farthest_point_sample, tensor, count)
        else:
            queries = points if count == size else points[ops.farthest_point_sample(tensor, count)[0].numpy()]
            work, peers = f"{k} neighbours for {len(queries):,} of {len(points):,}", _search_peers(points, queries, k)
            ours = partial(ops.knn, tensor, tensor if count == size else tf.constant(queries[None]), k)
            exact = scipy.spatial.KDTree(points).query(queries, k)[0]
            np.testing.assert_allclose(np.sqrt(ops.knn(tensor, queries[None], k)[0][0]), exact, rtol=1e-5)
        seconds = median_seconds(ours, 0.3)
        best, name = min((median_seconds(peer, 0.1), name) for name, peer in peers)
        print(f"| {work} | {seconds * 1e3:.3g} | {name} | {best * 1e3:.3g} | {best / seconds:.1f}x |", flush=True)

    block = tf.constant(inputs.blocks(1, 8192)[:, :, :3])
    directional = median_seconds(partial(ops.directional_neighbors, block, 0.1), 0.3)
    nearest = median_seconds(partial(ops.knn, block, block, 16), 0.3)
    cells = f"{directional * 1e3:.3g} | our 16 neighbours | {nearest * 1e3:.3g} | {nearest / directional:.1f}x"
    print(f"| 16 directions within 0.1 m for 8,192 points of a room | {cells} |")


if __name__ == "__main__":
    main()
