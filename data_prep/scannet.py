"""ScanNet v2 (Dai et al., 2017)."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from pointasnl_tf import clouds, ops
from pointasnl_tf.data_prep.builder import Source, tensor
from pointasnl_tf.data_prep.scene_builder import SceneBuilder
from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks import ClassTable
from pointasnl_tf.tasks.scene_labeler import CONTEXT_ONLY
from pointasnl_tf.training import Scores

_NAMES = (
    "wall,floor,cabinet,bed,chair,sofa,table,door,window,bookshelf,picture,counter,desk,curtain,refrigerator,"
    "shower curtain,toilet,sink,bathtub,other furniture"
)
_NYU40_IDS = (*range(1, 13), 14, 16, 24, 28, 33, 34, 36, 39)
_LISTS = {"train": "scannetv2_train.txt", "validation": "scannetv2_val.txt", "test": "scannetv2_test.txt"}
_LISTS_ORIGIN = "https://github.com/ScanNet/ScanNet/tree/master/Tasks/Benchmark"
_SAMPLE_SPACING, _THINNED_SPACING = 0.003, 0.01
_FACES_AT_ONCE = 2000


class Scannet(SceneBuilder):
    """A scene is a scan, such as `scene0000_00`: its mesh's vertices, with NYU40 ids.

    Args:
        split_dir: The folder of the split lists, if they are not in the source.
        surface: Adds points from the mesh's faces after the vertices, to fill a grid's cells. They are trained on,
            and marked as `context_only` for labelling.
    """

    ORIGIN = (
        "ScanNet comes from http://www.scan-net.org. The folder must hold scans/SCENE/SCENE_vh_clean_2.ply and "
        "SCENE_vh_clean_2.labels.ply, and the test scenes in scans_test/."
    )
    FULL_SIZE = 1613
    OPTIONS = ("split_dir", "surface")
    classes = ClassTable(_NAMES.split(","), _NYU40_IDS, unlabeled_id=0)

    def __init__(
        self,
        source: str | os.PathLike,
        prepared_dir: str | os.PathLike | None = None,
        split_dir: str | os.PathLike | None = None,
        surface: bool = False,
        **choice: Any,
    ) -> None:
        self.split_dir = Path(split_dir).resolve() if split_dir else None
        super().__init__(source, prepared_dir, settings={"surface": surface}, **choice)

    def features(self) -> dict[str, Any]:
        arrays = {"xyz": tensor(np.float32, 3), "color": tensor(np.uint8, 3), "label": tensor(np.uint16)}
        return arrays | {CONTEXT_ONLY: tensor(np.uint8), "name": tfds.features.Text()}

    def find(self) -> dict[str, list[Source]]:
        endings = {"scans": (".ply", ".labels.ply"), "scans_test": (".ply",)}
        return {
            part: [
                Source(scene.name, tuple(scene / f"{scene.name}_vh_clean_2{ending}" for ending in endings[part]))
                for scene in sorted((self._top / part).glob("scene*/"))
            ]
            for part in endings
        }

    def official_splits(self) -> dict[str, list[str]]:
        found = {part: [source.name for source in self.sources.get(part, ())] for part in ("scans", "scans_test")}
        splits = {"train": found["scans"], "validation": [], "test": found["scans_test"]}
        folders = [self.split_dir] if self.split_dir else [self.source, self._top, self._top / "Tasks/Benchmark"]
        is_named = bool(self.choice.train_scenes or self.choice.test_scenes)
        for split, name in _LISTS.items():
            if path := next((folder / name for folder in folders if (folder / name).is_file()), None):
                listed = set(path.read_text(encoding="utf-8-sig").split())
                splits[split] = [scene for scene in self.names if scene in listed]
            elif split != "test" and found["scans"] and (self.split_dir or not is_named):
                raise FileNotFoundError(
                    f"{folders[0] / name} is missing. Get the split lists from {_LISTS_ORIGIN}, and put them there or "
                    "name their folder with `split_dir`. Or name the scenes with `train_scenes` and `test_scenes`."
                )
        return splits

    def read(self, source: Source) -> dict[str, Any]:
        mesh, *annotated = map(clouds.read, source.files)
        if annotated and len(annotated[0]) != len(mesh):
            raise InputError(f"{source.files[1]} has {len(annotated[0]):,} labels for {len(mesh):,} vertices.")
        mesh = mesh.with_fields(label=annotated[0].labels if annotated else np.zeros(len(mesh), np.int64))
        parts: list[tuple[np.ndarray, ...]] = [(mesh.xyz, mesh.features(clouds.COLOR), mesh.labels)]
        if self.settings["surface"]:
            parts.append(_surface(mesh))
        xyz, color, label = map(np.concatenate, zip(*parts, strict=True))
        return {
            "name": source.name,
            "xyz": xyz.astype(np.float32),
            "color": np.rint(255 * color).astype(np.uint8),
            "label": label[: None if annotated else 0].astype(np.uint16),
            CONTEXT_ONLY: (np.arange(len(xyz) if parts[1:] else 0) >= len(mesh)).astype(np.uint8),
        }

    def write_submission(self, folder: Path, name: str, ids: np.ndarray) -> None:
        with clouds.atomic_path(folder / f"{name}.txt") as temporary:
            temporary.write_text("\n".join(map(str, ids.tolist())) + "\n")

    def official_mean_iou(self, scores: Scores) -> float:
        """Leaves out the classes that are in neither the truth nor the prediction."""
        return float(scores.iou.sum() / max(np.count_nonzero(scores.support + scores.confusion.sum(axis=0)), 1))

    @property
    def _top(self) -> Path:
        return self.source.parent if self.source.name == "scans" else self._root("scans*")


def _surface(mesh: clouds.PointCloud) -> tuple[np.ndarray, ...]:
    """Positions, colours and labels of points that are sampled on the faces and then thinned."""
    if mesh.faces is None or not clouds.surface_area(mesh):
        raise InputError(f"{mesh.name} has no faces to fill a grid from.")
    fields = {name: mesh[name] for name in (*clouds.COLOR, "label")}
    thinned = []
    for start in range(0, len(mesh.faces), _FACES_AT_ONCE):
        patch = clouds.PointCloud(mesh.xyz, fields, mesh.faces[start : start + _FACES_AT_ONCE])
        if count := round(clouds.surface_area(patch) / _SAMPLE_SPACING**2):
            dense = clouds.sample_surface(patch, count, seed=start)
            thinned.append(_thin(dense.xyz, dense.features(clouds.COLOR), dense.labels))
    return _thin(*map(np.concatenate, zip(*thinned, strict=True)))


def _thin(xyz: np.ndarray, color: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(np.asarray(values) for values in ops.grid_subsample(xyz, _THINNED_SPACING, color, labels)[:3])
