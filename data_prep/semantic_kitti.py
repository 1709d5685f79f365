"""SemanticKITTI (Behley et al., 2019), on the scans of the KITTI odometry benchmark (Geiger et al., 2012)."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from pointasnl_tf import clouds
from pointasnl_tf.data_prep.builder import Source, tensor
from pointasnl_tf.data_prep.scene_builder import SceneBuilder, SceneDefaults
from pointasnl_tf.pipelines import Blocks, GridCrops
from pointasnl_tf.tasks import ClassTable

# A submission holds each class's first id.
_RAW_IDS = {
    "car": (10, 252),
    "bicycle": (11,),
    "motorcycle": (15,),
    "truck": (18, 258),
    "other-vehicle": (20, 13, 16, 256, 257, 259),
    "person": (30, 254),
    "bicyclist": (31, 253),
    "motorcyclist": (32, 255),
    "road": (40, 60),
    "parking": (44,),
    "sidewalk": (48,),
    "other-ground": (49,),
    "building": (50,),
    "fence": (51,),
    "vegetation": (70,),
    "trunk": (71,),
    "terrain": (72,),
    "pole": (80,),
    "traffic-sign": (81,),
}
_SEQUENCES = {"train": (0, 1, 2, 3, 4, 5, 6, 7, 9, 10), "validation": (8,), "test": range(11, 22)}


class SemanticKitti(SceneBuilder):
    """A scene is a scan, such as `08/000123`, in the sensor's frame and with its remission as `intensity`."""

    ORIGIN = (
        "SemanticKITTI's scans and labels come from http://www.semantic-kitti.org/dataset.html. "
        "The folder must hold sequences/NN/velodyne/*.bin and, up to sequence 10, sequences/NN/labels/*.label."
    )
    FULL_SIZE = 43_552
    AREA_NAME = "{:02d}"
    DEFAULTS = SceneDefaults(
        feature_setting="with_remission",
        features=("intensity",),
        feature_mean=0.3,
        feature_scale=5.0,
        frame="sensor",
        blocks=Blocks(size=10.0),
        original_grid=GridCrops(0.06, centers="uniform", buffer=1024),
        grid_repulsion_radius=0.2,
    )
    classes = ClassTable(
        _RAW_IDS,
        ids=[ids[0] for ids in _RAW_IDS.values()],
        aliases=[(other, ids[0]) for ids in _RAW_IDS.values() for other in ids[1:]],
        unlabeled_id=0,
    )

    def features(self) -> dict[str, Any]:
        arrays = {"xyz": tensor(np.float32, 3), "intensity": tensor(np.float32), "label": tensor(np.uint16)}
        return arrays | {"name": tfds.features.Text()}

    def find(self) -> dict[str, list[Source]]:
        root = self._root("sequences")
        found: dict[str, list[Source]] = {}
        for sequence in sorted((root / "sequences" if (root / "sequences").is_dir() else root).glob("[0-2][0-9]/")):
            for scan in sorted(sequence.glob("velodyne/[!.]*.bin")):
                labels = () if int(sequence.name) in _SEQUENCES["test"] else (sequence / f"labels/{scan.stem}.label",)
                source = Source(f"{sequence.name}/{scan.stem}", (scan, *labels))
                found.setdefault(f"sequence_{sequence.name}", []).append(source)
        return found

    def official_splits(self) -> dict[str, list[str]]:
        return {split: [name for name in self.names if int(name[:2]) in _SEQUENCES[split]] for split in _SEQUENCES}

    def read(self, source: Source) -> dict[str, Any]:
        scan = clouds.read(source.files[0], label_suffix=".label" if source.files[1:] else None)
        label = (scan.labels if source.files[1:] else np.empty(0)).astype(np.uint16)
        return {"name": source.name, "xyz": scan.xyz.astype(np.float32), "intensity": scan["intensity"], "label": label}

    def write_submission(self, folder: Path, name: str, ids: np.ndarray) -> None:
        sequence, frame = name.split("/")
        with clouds.atomic_path(folder / "sequences" / sequence / "predictions" / f"{frame}.label") as temporary:
            temporary.write_bytes(ids.astype("<u4").tobytes())
