"""Reading and writing a million points, beside the format's library alone."""

import functools
import math
import tempfile
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import laspy
import numpy as np
import pyarrow.csv
import pypcd4
import pyproj
import trimesh

from pointasnl_tf import clouds

NUM_POINTS = 1_000_000
REPEATS = 30

Case = tuple[str, str, Callable[[], object], Callable[[], object]]  # The job, the library, its call and ours.


def main() -> None:
    print("| Job | Library | Library alone, ms | Ours, ms | Ratio |\n|---|---|--:|--:|--:|")
    cloud = airborne_tile(NUM_POINTS)
    with tempfile.TemporaryDirectory() as folder:
        for cases in (_laz, _ply, _pcd, _csv):
            for job, library, *calls in cases(cloud, Path(folder)):
                theirs, ours = (1000 * _seconds(call, Path(folder)) for call in calls)
                print(f"| {job} | {library} | {theirs:.1f} | {ours:.1f} | {ours / theirs:.2f} |", flush=True)


def _seconds(call: Callable[[], object], folder: Path) -> float:
    """The best of several runs, since a virtual machine can take longer to hand out fresh memory than the job takes."""

    def remove_outputs() -> None:
        for output in folder.glob("out.*"):
            output.unlink()

    return min(timeit.repeat(call, remove_outputs, repeat=REPEATS, number=1))


def airborne_tile(num_points: int) -> clouds.PointCloud:
    """Ground and flat roofs at 11 points a square metre, in scan order, which is what LAZ is made to compress."""
    random = np.random.default_rng(0)
    xyz = random.normal(0, 0.05, (num_points, 3))
    xyz[:, :2] += 0.3 * np.column_stack(np.divmod(np.arange(num_points), math.isqrt(num_points)))
    is_roof = (xyz[:, :2] % 30 > 18).all(axis=1)
    xyz[:, 2] += np.sin(xyz[:, 0] / 40) + 6 * is_roof
    fields = {
        "color": random.integers(90, 120, (num_points, 3), np.uint8),
        "intensity": random.integers(500, 900, num_points, np.uint16),
        "classification": np.where(is_roof, np.uint8(6), np.uint8(2)),
    }
    return clouds.PointCloud(xyz.round(3), fields)


def _laz(cloud: clouds.PointCloud, folder: Path) -> Iterator[Case]:
    source, output = folder / "in.laz", folder / "out.laz"
    clouds.write(source, cloud.with_fields(gps_time=np.arange(NUM_POINTS) / 1e5))
    las = laspy.read(source)
    las.header.add_crs(pyproj.CRS.from_epsg(2154))
    las.write(source)
    ours, classes, confidence = clouds.read(source), cloud.labels[::-1], np.linspace(0, 1, NUM_POINTS, dtype=np.float32)

    def laspy_with_predictions() -> None:
        copy = laspy.LasData(las.header.copy(), las.points)
        copy.add_extra_dims([laspy.ExtraBytesParams("earlier", "u1"), laspy.ExtraBytesParams("confidence", "f4")])
        copy.earlier, copy.classification, copy.confidence = las.classification, classes, confidence
        copy.write(output)

    yield "Read LAZ", "laspy", lambda: laspy.read(source), lambda: clouds.read(source)
    yield "Write LAZ", "laspy", lambda: las.write(output), lambda: clouds.write(output, ours)
    with_predictions = functools.partial(clouds.write, output, ours, classes, confidence)
    yield "Write LAZ with predictions", "laspy", laspy_with_predictions, with_predictions


def _ply(cloud: clouds.PointCloud, folder: Path) -> Iterator[Case]:
    source, output = folder / "in.ply", folder / "out.ply"  # With only what trimesh can write: float32 and colour.
    trimesh.PointCloud(cloud.xyz, np.column_stack([cloud[name] for name in clouds.COLOR])).export(source)
    theirs, ours = trimesh.load(source, process=False), clouds.read(source)
    yield "Read binary PLY", "trimesh", lambda: trimesh.load(source, process=False), lambda: clouds.read(source)
    yield "Write binary PLY", "trimesh", lambda: theirs.export(output), lambda: clouds.write(output, ours)


def _pcd(cloud: clouds.PointCloud, folder: Path) -> Iterator[Case]:
    source = folder / "in.pcd"
    clouds.write(source, clouds.PointCloud(cloud.xyz.astype(np.float32), cloud.fields))
    yield (
        "Read binary PCD",
        "pypcd4",
        lambda: pypcd4.PointCloud.from_path(source).numpy(("x", "y", "z")),
        lambda: clouds.read(source),
    )


def _csv(cloud: clouds.PointCloud, folder: Path) -> Iterator[Case]:
    source = folder / "in.csv"
    clouds.write(source, cloud)
    yield "Read CSV", "pyarrow", lambda: pyarrow.csv.read_csv(source), lambda: clouds.read(source)
    clouds.write(spaced := folder / "in.xyz", cloud)
    yield "Read XYZ text", "numpy.loadtxt", lambda: np.loadtxt(spaced), lambda: clouds.read(spaced)


if __name__ == "__main__":
    main()
