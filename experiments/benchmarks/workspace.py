"""A folder of generated files and untrained models, for timing whole jobs."""

import dataclasses
from pathlib import Path

import h5py
import keras
import numpy as np

import pointasnl_tf as pa
from pointasnl_tf.data_prep.generated_rooms import CLASSES, FURNITURE, piece_of_furniture
from pointasnl_tf.data_prep.landscapes import landscape
from pointasnl_tf.data_prep.modelnet import Modelnet10
from pointasnl_tf.experiments.benchmarks.inputs import floor_of_rooms

CATEGORY = "room"
SCENE, SURVEY = "scans/scene.laz", "survey/tile.laz"
_PULSE_DENSITY = 10


@dataclasses.dataclass(frozen=True)
class Size:
    points: int  # Of the survey, and of the one scene, which also serves as a shape with parts.
    shapes: int  # Of each split.
    steps: int  # Of training.


def fill(size: Size) -> None:
    """Writes into the current folder."""
    scene = floor_of_rooms(size.points)
    pa.clouds.write(SCENE, scene)
    survey = landscape(7, "village", _PULSE_DENSITY, side=(size.points / _PULSE_DENSITY) ** 0.5)
    pa.clouds.write(SURVEY, survey.select(np.sort(np.argsort(survey.xyz[:, 0])[: size.points])))
    pa.tasks.from_pretrained("airborne").save("airborne.keras")
    _write_s3dis(scene, Path("s3dis"))
    shapes = [piece_of_furniture(seed) for seed in range(size.shapes)]
    for number, (shape, label) in enumerate(shapes):
        pa.clouds.write(f"shapes/{CLASSES.names[label]}/{number}.ply", shape)
    _write_modelnet(shapes, Path("modelnet10"))
    keras.utils.set_random_seed(0)
    for name, task in _untrained_tasks().items():
        task.save(f"{name}.keras")


def _untrained_tasks() -> dict[str, pa.tasks.Task]:
    encoding = pa.pipelines.Encoding(tuple(map(pa.pipelines.Feature, pa.clouds.COLOR)), "center", local_heights=True)
    cropping, count = pa.pipelines.GridCrops(num_points=4096, upright=True), len(CLASSES)
    segmenters = {
        "compact": pa.models.CompactPointASNLSegmenter,
        "deep": pa.models.DeepPointASNLSegmenter,
        "point_attention": pa.models.PointAttentionSegmenter,
    }
    tasks: dict[str, pa.tasks.Task] = {
        name: pa.tasks.SceneSegmenter(network(count, encoding.channels), CLASSES, cropping, encoding)
        for name, network in segmenters.items()
    }
    with_terrain = dataclasses.replace(encoding, local_heights=False, terrain=True)
    network = pa.models.PyramidSegmenter(count, with_terrain.channels)
    tasks["pyramid"] = pa.tasks.SceneSegmenter(network, CLASSES, cropping, with_terrain)
    network = pa.models.PointASNLSegmenter(count)
    tasks["blocks"] = pa.tasks.SceneSegmenter(
        network, CLASSES, pa.pipelines.Blocks(), pa.pipelines.Encoding(encoding.features, "unit_ball")
    )
    tasks["voters"] = pa.tasks.ensemble([tasks["compact"], tasks["point_attention"]])
    tasks["parts"] = pa.tasks.PartSegmenter(
        pa.models.PointASNLPartSegmenter(count, num_categories=1), CLASSES, {CATEGORY: CLASSES.ids}
    )
    tasks["classifier"] = pa.tasks.ShapeClassifier(pa.models.PointASNLClassifier(len(FURNITURE), 0), FURNITURE)
    tasks["thinned"] = pa.tasks.ShapeClassifier(pa.models.PointASNLClassifier(len(FURNITURE), 0, thinning=4), FURNITURE)
    tasks["modelnet"] = pa.tasks.ShapeClassifier(pa.models.PointASNLClassifier(10, 0), Modelnet10.classes)
    return tasks


def _write_s3dis(scene: pa.clouds.PointCloud, folder: Path) -> None:
    rows = np.column_stack([scene.xyz, *(scene[name] for name in pa.clouds.COLOR)])
    for area, half in zip((1, 5), np.array_split(rows, 2), strict=True):
        annotations = folder / f"Area_{area}/office_1/Annotations"
        annotations.mkdir(parents=True)
        for name, part in zip(("floor", "wall"), np.array_split(half[np.argsort(half[:, 2])], 2), strict=True):
            np.savetxt(annotations / f"{name}_1.txt", part, "%.3f %.3f %.3f %d %d %d")


def _write_modelnet(shapes: list[tuple[pa.clouds.PointCloud, int]], folder: Path) -> None:
    folder.mkdir()
    (folder / "shape_names.txt").write_text("\n".join(Modelnet10.classes.names))
    points = np.array([np.resize(shape.xyz, (1024, 3)) for shape, _ in shapes], np.float32)
    for split in ("train", "test"):
        (folder / f"{split}_files.txt").write_text(f"{split}.h5")
        with h5py.File(folder / f"{split}.h5", "w") as file:
            file.update(data=points, label=[label for _, label in shapes])
