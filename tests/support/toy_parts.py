"""Made-up shapes with parts, a tiny ShapeNetPart, and a part segmenter that needs no training."""

import json

import keras
import numpy as np

import pointasnl_tf as pa
from support.toy_scenes import ToySegmenter

CLASSES = pa.tasks.ClassTable(["seat", "leg", "top", "handle"], ids=[3, 0, 7, 9])
CATEGORIES = {"stool": [3, 0], "table": [7, 0], "mug": [9]}
# In the tiny set: each folder's first part id, and its number of parts.
FOLDERS = {"02691156": (0, 4), "04379243": (47, 3)}


@keras.saving.register_keras_serializable("tests")
class ToyPartSegmenter(ToySegmenter):
    def __init__(self, num_classes=4, feature_channels=3, num_categories=3, **kwargs):
        super().__init__(num_classes, feature_channels + num_categories)
        self.feature_channels, self.num_categories = feature_channels, num_categories

    def get_config(self):
        return super().get_config() | {"num_categories": self.num_categories}


def toy_part_shape(category, num_points=100, seed=0):
    """A blob of any size and place, whose normals tell its parts: x for a seat, y for a leg, z for the others."""
    random = np.random.default_rng(seed)
    labels = random.choice(CATEGORIES[category], num_points)
    normals = np.eye(3)[np.minimum(CLASSES.indices(labels), 2)]
    xyz = random.normal(size=(num_points, 3)) * random.uniform(1, 99) + random.normal(0, 1e5, 3)
    return pa.clouds.PointCloud(xyz, {"normal": normals, "label": labels})


def toy_part_task(num_points=32, **kwargs):
    keras.utils.set_random_seed(0)
    return pa.tasks.PartSegmenter(
        ToyPartSegmenter(), CLASSES, CATEGORIES, num_points=num_points, normals=True, **kwargs
    )


def normal_reader(**kwargs):
    """A task that gets a `toy_part_shape` right, provided that it keeps to the category and rows stay together."""
    task, kernel = toy_part_task(**kwargs), np.zeros((9, 4))
    kernel[[3, 4, 5, 5], [0, 1, 2, 3]] = 20
    task.network.head.set_weights([kernel, np.zeros(4)])
    return task


def write_shapenet_part(folder, normals=False, lists=True):
    """An airplane and a table in each split. Returns {name: rows of x, y, z, the normal and the part id}."""
    random, written = np.random.default_rng(0), {}
    for split in ("train", "val", "test"):
        for synset, (first, count) in FOLDERS.items():
            rows = np.column_stack([random.normal(size=(60, 6)).round(4), first + np.arange(60) % count])
            files = {
                f"points/{split}.pts": (rows[:, :3], "%.5f"),
                f"points_label/{split}.seg": (rows[:, 6] - first + 1, "%d"),
            }
            for name, (values, style) in ({f"{split}.txt": (rows, "%.6f")} if normals else files).items():
                (folder / synset / name).parent.mkdir(parents=True, exist_ok=True)
                np.savetxt(folder / synset / name, values, style)
            written[f"{synset}/{split}"] = rows
        if lists:
            listing = folder / "train_test_split" / f"shuffled_{split}_file_list.json"
            listing.parent.mkdir(exist_ok=True)
            listing.write_text(json.dumps([f"shape_data/{synset}/{split}" for synset in FOLDERS]))
    return written
