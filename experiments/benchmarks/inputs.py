"""Clouds to time: real ones where POINTASNL_TEST_DATA names the folder of test data, and generated ones otherwise."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.data_prep.generated_rooms import furnished_room
from pointasnl_tf.data_prep.landscapes import landscape

_ROOM = "scannet_50k/scene0004_00_vert.npy"


def _real(name: str) -> Path | None:
    path = Path(os.environ.get("POINTASNL_TEST_DATA", ".")) / name
    return path if path.exists() else None


def real_data(name: str) -> Path:
    """For what generated clouds cannot stand in for."""
    if (path := _real(name)) is None:
        raise SystemExit(f"This benchmark needs {name} in the folder that POINTASNL_TEST_DATA names.")
    return path


def sweep() -> tuple[np.ndarray, str]:
    """One sweep of a car's LiDAR, and where it is from."""
    folder = _real("semantic_kitti/dataset/sequences")
    if folder:
        scan = np.fromfile(folder / "08/velodyne/000000.bin", np.float32).reshape(-1, 4)
        return np.ascontiguousarray(scan[:, :3]), "a SemanticKITTI scan"
    rng = np.random.default_rng(0)
    angle, reach = np.linspace(0, 128 * np.pi, 123_389), 3 + rng.exponential(10, 123_389)
    points = np.stack([reach * np.cos(angle), reach * np.sin(angle), rng.exponential(0.5, 123_389)], axis=1)
    return points.astype(np.float32), "a generated sweep"


def labeled_scans() -> Iterator[tuple[clouds.PointCloud, str]]:
    """A room and a sweep, and where each is from. A generated sweep has no classes, so none stands in."""
    if path := _real(_ROOM):
        yield clouds.read(path, label_suffix="_sem_label.npy"), "a room"
    else:
        yield furnished_room(0), "a generated room"
    if path := _real("semantic_kitti/dataset/sequences/00/velodyne/000000.bin"):
        yield clouds.read(path), "a sweep"


def labeled_surveys() -> Iterator[tuple[clouds.PointCloud, str]]:
    """A dense and a sparse airborne survey, and where each is from."""
    for kind, file, density, side in (("dense", "bl_stbarth", 25, 60), ("sparse", "es_sevilla_plaza", 1, 300)):
        if path := _real(f"airborne/train/{file}.laz"):
            yield clouds.read(path), f"{kind} airborne"
        else:
            yield landscape(7, "village", density, side), f"a {kind} generated landscape"


def shapes(batch: int, count: int) -> np.ndarray:
    """(batch, count, 6): ModelNet10 shapes with normals, or spheres."""
    path = _real("modelnet10_ply_hdf5_1024/ply_data_train0.h5")
    if path and count <= 1024:
        with h5py.File(path) as file:
            return np.concatenate([file["data"][:batch, :count], file["normal"][:batch, :count]], 2).astype(np.float32)
    normals = np.random.default_rng(0).standard_normal((batch, count, 3), np.float32)
    return np.tile(normals / np.linalg.norm(normals, axis=2, keepdims=True), 2)


def blocks(batch: int, count: int, repeats: bool = False) -> np.ndarray:
    """(batch, count, 6): shuffled columns of a coloured ScanNet room, or of a generated floor.

    With `repeats`, each column is drawn with replacement from a quarter as many points, as sparse blocks are.
    """
    rng = np.random.default_rng(0)
    path = _real(_ROOM)
    room = np.load(path) if path else rng.uniform(0, [6, 6, 0.2, 255, 255, 255], (50_000, 6))
    room = room / [1, 1, 1, 255, 255, 255]
    columns = []
    for center in room[rng.integers(len(room), size=batch)] * [1, 1, 0, 0, 0, 0]:
        nearest = np.argsort(np.linalg.norm((room - center)[:, :2], axis=1))[: count // 4 if repeats else count]
        columns.append(room[rng.choice(nearest, count, replace=repeats)] - center)
    return np.stack(columns).astype(np.float32)


def floor_of_rooms(size: int) -> clouds.PointCloud:
    """Generated rooms side by side, so that the work grows with the points."""
    room = functools.cache(furnished_room)
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < size:
        cloud, place = room(len(parts) % 4), (*divmod(len(parts), 4), 0)
        colors = [cloud[name] for name in clouds.COLOR]
        rows = np.column_stack([cloud.xyz + np.multiply(place, 7.5), *colors, cloud.labels])
        parts.append(rows[np.argsort(rows[:, 0])])
    rows = np.concatenate(parts)[:size]
    return clouds.PointCloud(rows[:, :3], {"color": rows[:, 3:6].astype(np.uint8), "label": rows[:, 6].astype(int)})
