"""ShapeNetPart (Yi et al., 2016), from either of the two layouts that it is passed round in."""

import itertools
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from pointasnl_tf import clouds
from pointasnl_tf.data_prep.builder import Builder, Source, tensor
from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks import ClassTable

# Each category's folder, name and number of parts, in the order of the part ids 0 to 49.
_CATEGORIES = {
    "02691156": ("airplane", 4),
    "02773838": ("bag", 2),
    "02954340": ("cap", 2),
    "02958343": ("car", 4),
    "03001627": ("chair", 4),
    "03261776": ("earphone", 3),
    "03467517": ("guitar", 3),
    "03624134": ("knife", 2),
    "03636649": ("lamp", 4),
    "03642806": ("laptop", 2),
    "03790512": ("motorbike", 6),
    "03797390": ("mug", 2),
    "03948459": ("pistol", 3),
    "04099429": ("rocket", 3),
    "04225987": ("skateboard", 3),
    "04379243": ("table", 3),
}
_LISTS = {"train": "train", "validation": "val", "test": "test"}


def _part_ids() -> dict[str, tuple[int, ...]]:
    ids = itertools.count()
    return {name: tuple(itertools.islice(ids, count)) for name, count in _CATEGORIES.values()}


class ShapenetPart(Builder):
    """Examples are (PointCloud with part ids 0 to 49 as labels, category name), with normals if the source has them.

    Args:
        use_lists: Whether the splits are those of the source's lists. If not, every shape is in one, called "unsplit".
    """

    ORIGIN = (
        "ShapeNetPart comes from https://shapenet.org; its first address, shapenet.cs.stanford.edu, is reported to be "
        "down. The folder is the unpacked "
        "shapenetcore_partanno_segmentation_benchmark_v0, or the same with _normal."
    )
    TASK = "parts"
    up = "y"
    categories = _part_ids()
    classes: ClassTable = ClassTable(f"{name}_{n + 1}" for name, count in _CATEGORIES.values() for n in range(count))

    def __init__(
        self, source: str | os.PathLike, prepared_dir: str | os.PathLike | None = None, use_lists: bool = True
    ) -> None:
        self.use_lists = use_lists
        super().__init__(source, prepared_dir)

    def features(self) -> dict[str, Any]:
        category = tfds.features.ClassLabel(names=list(self.categories))
        rows = tensor(np.float32, 6 if self.has_normals else 3)
        return {"points": rows, "labels": tensor(np.uint8), "category": category}

    def find(self) -> dict[str, list[Source]]:
        for root in (self.source, *sorted(self.source.glob("shapenetcore*/"))):  # The archives hold a folder.
            if folders := [root / name for name in _CATEGORIES if (root / name).is_dir()]:
                self.has_normals = not (folders[0] / "points").is_dir()
                if self.use_lists:
                    return {split: self._find_listed(root, word) for split, word in _LISTS.items()}
                pattern = "[!.]*.txt" if self.has_normals else "points/[!.]*.pts"
                return {
                    "unsplit": [
                        self._source(each, path.stem) for each in folders for path in sorted(each.glob(pattern))
                    ]
                }
        return {}

    def read(self, source: Source) -> dict[str, Any]:
        path, label_path, parts = source.files[0], source.files[-1], self.categories[source.detail]
        rows, columns = clouds.read_numbers(path), "x, y, z, nx, ny, nz, part" if self.has_normals else "x, y, z"
        if rows.shape[1] != columns.count(",") + 1:
            raise InputError(f"{path} must hold rows of {columns}, but has shape {rows.shape}.")
        labels = rows[:, 6] if self.has_normals else clouds.read_numbers(label_path).ravel()
        if len(labels) != len(rows):
            raise InputError(f"{label_path} has {len(labels):,} labels for the {len(rows):,} points of {path.name}.")
        first = parts[0] if self.has_normals else 1  # A .seg file counts within its category.
        if len(wrong := labels[~np.isin(labels - first, range(len(parts)))]):
            known = f"{first} to {first + len(parts) - 1}"
            raise InputError(
                f"{label_path} has the label {wrong[0]:g}, but the parts of a {source.detail} are {known}."
            )
        labels = (labels - first + parts[0]).astype(np.uint8)
        return {"points": rows[:, :6].astype(np.float32), "labels": labels, "category": source.detail}

    def decode(self, record: dict[str, np.ndarray]) -> tuple[clouds.PointCloud, str]:
        rows = record["points"]
        fields = dict(zip(clouds.NORMAL, rows[:, 3:].T, strict=False)) | {"label": record["labels"]}
        return clouds.PointCloud(rows[:, :3], fields), list(self.categories)[int(record["category"])]

    def _find_listed(self, root: Path, word: str) -> list[Source]:
        path = root / "train_test_split" / f"shuffled_{word}_file_list.json"
        if not path.exists():
            raise FileNotFoundError(f"{path} is missing. {self.ORIGIN} To take every shape, unsplit, use `split=all`.")
        try:
            entries = sorted({tuple(entry.split("/")[-2:]) for entry in json.loads(path.read_bytes())})
            return [self._source(root / folder, name) for folder, name in entries]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is no list of ShapeNetPart's shape_data/FOLDER/SHAPE: {error}") from error

    def _source(self, folder: Path, name: str) -> Source:
        files = [f"{name}.txt"] if self.has_normals else [f"points/{name}.pts", f"points_label/{name}.seg"]
        return Source(f"{folder.name}/{name}", tuple(folder / file for file in files), _CATEGORIES[folder.name][0])
