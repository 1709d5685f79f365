"""S3DIS, the Stanford Large-Scale 3D Indoor Spaces (Armeni et al., 2016)."""

from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from pointasnl_tf import clouds
from pointasnl_tf.data_prep.builder import Source, tensor
from pointasnl_tf.data_prep.scene_builder import SceneBuilder
from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks import ClassTable

_NAMES = "ceiling floor wall beam column window door table chair sofa bookcase board clutter"


class S3dis(SceneBuilder):
    """A scene is a room, such as `Area_5/office_1`. Area 5 is the test split unless other scenes are named."""

    ORIGIN = (
        "S3DIS comes from https://cvg-data.inf.ethz.ch/s3dis. The folder must hold Area_N/ROOM/Annotations/CLASS_N.txt."
    )
    FULL_SIZE = 272
    REPORTED = "test"
    AREA_NAME = "Area_{}"
    classes = ClassTable(_NAMES.split())

    def features(self) -> dict[str, Any]:
        arrays = {"xyz": tensor(np.float64, 3), "color": tensor(np.uint8, 3), "label": tensor(np.uint8)}
        return arrays | {"name": tfds.features.Text()}

    def find(self) -> dict[str, list[Source]]:
        found: dict[str, list[Source]] = {}
        for room in sorted(self._root("Area_[1-6]").glob("Area_[1-6]/[!.]*/")):
            objects = tuple(sorted((room / "Annotations").glob("[!.]*.txt")))
            if not objects:
                raise FileNotFoundError(f"{room / 'Annotations'} is missing or empty. {self.ORIGIN}")
            found.setdefault(room.parent.name, []).append(Source(f"{room.parent.name}/{room.name}", objects))
        return found

    def official_splits(self) -> dict[str, list[str]]:
        test = [] if self.choice.test_scenes else [name for name in self.names if name.startswith("Area_5/")]
        train = [name for name in self.names if name not in test]
        return {"train": train, "validation": [], "test": test}

    def read(self, source: Source) -> dict[str, Any]:
        objects, labels = [], []
        for path in source.files:
            name = path.stem.rpartition("_")[0]
            if name not in (*self.classes.names, "stairs"):
                raise InputError(f"{path} is named after no class of S3DIS.")
            objects.append(clouds.read_numbers(path, repair=True))
            if objects[-1].shape[1] != 6:
                raise InputError(f"{path} must hold rows of x y z r g b, but has {objects[-1].shape[1]} columns.")
            labels.append(self.classes.names.index("clutter" if name == "stairs" else name))
        rows = np.concatenate(objects)
        label = np.repeat(np.array(labels, np.uint8), [len(points) for points in objects])
        return {"name": source.name, "xyz": rows[:, :3], "color": rows[:, 3:].astype(np.uint8), "label": label}
