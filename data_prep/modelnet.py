"""ModelNet10 and ModelNet40 (Wu et al., 2015), from any of the three layouts that they are passed round in."""

import functools
import os
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tensorflow_datasets as tfds

from pointasnl_tf import clouds
from pointasnl_tf.clouds.formats.archives import hdf5_datasets
from pointasnl_tf.data_prep.builder import Builder, Source, tensor
from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks import ClassTable

SPLITS = ("train", "test")


class _ModelNet(Builder):
    """Examples are (PointCloud, class id), with y up, and with normals if the source has them.

    Args:
        num_points: Keeps a shape's first rows, as the original code does, or samples as many from a mesh. None keeps
            all rows, or samples 10,000.
    """

    ORIGIN = (
        "ModelNet comes from https://modelnet.cs.princeton.edu. The folder can hold its OFF meshes "
        "(CLASS/train/*.off), modelnet40_normal_resampled, or the ply_hdf5 files (train_files.txt)."
    )
    TASK = "shapes"
    up = "y"
    classes: ClassTable

    def __init__(
        self, source: str | os.PathLike, prepared_dir: str | os.PathLike | None = None, num_points: int | None = 1024
    ) -> None:
        self.num_points = num_points
        self.has_normals = True
        self._hdf5_arrays = functools.lru_cache(2)(self._read_hdf5)  # One compressed row is slow to read.
        self._hdf5_lock = threading.Lock()
        super().__init__(source, prepared_dir, num_points=num_points)

    def features(self) -> dict[str, Any]:
        label = tfds.features.ClassLabel(names=self.classes.names)
        return {"points": tensor(np.float32, 6 if self.has_normals else 3), "label": label}

    def find(self) -> dict[str, list[Source]]:
        # The archives unpack into a folder of their own.
        for root in (self.source, *sorted(self.source.glob("[Mm]odel[Nn]et*/"), key=self._is_other_set)):
            if any(root.glob("modelnet*_t*.txt")):
                return {split: list(self._find_text(root, split)) for split in SPLITS}
            if any(root.glob("*.h5")):
                return {split: list(self._find_hdf5(root, split)) for split in SPLITS}
            if any(root.glob("*/*/*.off")):
                return {split: list(self._find_meshes(root, split)) for split in SPLITS}
        return {}

    def read(self, source: Source) -> dict[str, Any]:
        (path,), (label, row) = source.files, source.detail
        if path.suffix == ".off":
            cloud = clouds.sample_surface(clouds.read(path), self.num_points or 10_000, zlib.crc32(path.name.encode()))
            rows = np.hstack([cloud.xyz, cloud.features(clouds.NORMAL)])
            rows = rows[:, [0, 2, 1, 3, 5, 4]] * [1, 1, -1, 1, 1, -1]  # The meshes have z up.
        elif path.suffix == ".txt":
            rows = clouds.read_numbers(path)
            if rows.shape[1] != 6 or not len(rows):
                raise InputError(f"{path} must hold rows of x, y, z, nx, ny, nz, but has shape {rows.shape}.")
        else:
            with self._hdf5_lock:
                rows = self._hdf5_arrays(path)[row]
        return {"points": rows[: self.num_points].astype(np.float32), "label": label}

    def decode(self, record: dict[str, np.ndarray]) -> tuple[clouds.PointCloud, int]:
        rows = record["points"]
        normals = dict(zip(clouds.NORMAL, rows[:, 3:].T, strict=False))
        return clouds.PointCloud(rows[:, :3], normals), int(record["label"])

    def _is_other_set(self, folder: Path) -> bool:
        return self.name not in folder.name.lower()

    def _lines(self, path: Path) -> list[str]:
        return self.require(path).read_text(encoding="utf-8-sig").split()

    def _find_text(self, root: Path, split: str) -> Iterator[Source]:
        listing = root / f"{self.name}_{split}.txt"
        for name in self._lines(listing):
            class_name = name.rpartition("_")[0]
            if class_name not in self.classes.names:
                raise InputError(f"{listing} lists {name!r}, which is of no class of {self.name}.")
            yield Source(name, (root / class_name / f"{name}.txt",), (self.classes.names.index(class_name), None))

    def _find_meshes(self, root: Path, split: str) -> Iterator[Source]:
        self._check_classes(root, [folder.name for folder in root.iterdir()])
        for label, class_name in enumerate(self.classes.names):
            for path in sorted((root / class_name / split).glob("[!.]*.off")):
                yield Source(path.stem, (path,), (label, None))

    def _find_hdf5(self, root: Path, split: str) -> Iterator[Source]:
        names = self._lines(root / "shape_names.txt")
        self._check_classes(root, names)
        for entry in self._lines(root / f"{split}_files.txt"):
            path = self.require(root / Path(entry).name)  # The entries start with their maker's own folder.
            with _open_hdf5(path) as file:
                self.has_normals &= "normal" in file
                labels = file["label"][:].ravel()
                if file["data"].shape[::2] != (len(labels), 3) or not np.isin(labels, range(len(names))).all():
                    raise InputError(f"its data must be (shapes, points, 3), with labels below {len(names)}")
            for row, label in enumerate(labels.astype(int)):
                if names[label] in self.classes.names:  # ModelNet10 is ten classes of ModelNet40.
                    yield Source(f"{path.stem}_{row}", (path,), (self.classes.names.index(names[label]), row))

    def _read_hdf5(self, path: Path) -> np.ndarray:
        with _open_hdf5(path) as file:
            keys = ("data", "normal") if self.has_normals else ("data",)
            return np.concatenate([file[key][:, : self.num_points] for key in keys], axis=-1)

    def _check_classes(self, root: Path, found: list[str]) -> None:
        if missing := [name for name in self.classes.names if name not in found]:
            is_ten = set(Modelnet10.classes.names) <= set(found) and len(missing) == 30
            hint = "It holds ModelNet10: use modelnet10." if is_ten else self.ORIGIN
            raise InputError(f"{root} lacks {len(missing)} of {self.name}'s classes, such as {missing[0]}. {hint}")


@contextmanager
def _open_hdf5(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            hdf5_datasets(file)  # Refuses arrays that lie in other files.
            yield file
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is no ModelNet HDF5 file: {error}") from error


class Modelnet10(_ModelNet):
    classes = ClassTable("bathtub bed chair desk dresser monitor night_stand sofa table toilet".split())  # noqa: SIM905


class Modelnet40(_ModelNet):
    classes = ClassTable(
        "airplane bathtub bed bench bookshelf bottle bowl car chair cone cup curtain desk door dresser flower_pot "  # noqa: SIM905
        "glass_box guitar keyboard lamp laptop mantel monitor night_stand person piano plant radio range_hood sink "
        "sofa stairs stool table tent toilet tv_stand vase wardrobe xbox".split()
    )
