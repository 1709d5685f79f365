"""From a user's cloud to the scene that a segmenter crops or labels."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines import Cropping, Encoding
from pointasnl_tf.pipelines.scene import Scene, check_reach, make_scene
from pointasnl_tf.pipelines.scene_store import SceneStore
from pointasnl_tf.tasks import scene_checks
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.provenance import Provenance
from pointasnl_tf.tasks.raw_input import Cloud, to_cloud
from pointasnl_tf.tasks.task import concrete
from pointasnl_tf.training import progress_bar

_GRID_PERIOD = 768  # In the network's cells: a multiple of every grid's and column's side.

Split = Callable[[int], list[np.ndarray]]  # Deals so many rows into further scenes.


@dataclasses.dataclass(frozen=True)
class SceneLayout:
    """A segmenter's settings, less its network. If that labels `in_one_pass`, grids are fixed to the coordinates."""

    classes: ClassTable
    cropping: Cropping
    encoding: Encoding
    provenance: Provenance
    in_one_pass: bool

    def with_features(self, cloud: Cloud) -> PointCloud:
        optional = [feature.name for feature in self.encoding.features if feature.optional]
        required = [name for name in self.encoding.names if name not in optional]
        is_short = getattr(cloud, "shape", ())[1:] == (3 + len(required),)
        cloud = to_cloud(cloud, required if is_short else self.encoding.names)
        missing = {name: np.zeros(len(cloud), np.uint8) for name in optional if name not in cloud}
        return cloud.with_fields(**missing) if missing else cloud

    def usable(self, raw: PointCloud, beside: PointCloud | None = None) -> PointCloud:
        """See `scene_checks.usable`. Only context, which lies `beside` a cloud, may be empty."""
        if not len(raw) and beside is None:
            raise InputError(f"{raw.name} has no points.")
        return scene_checks.usable(raw, self.provenance.unit, self.classes, beside, self.provenance.up)

    def check(self, raw: PointCloud, cloud: PointCloud) -> None:
        """`cloud` is the `usable` form of `raw`."""
        scene_checks.check(raw, cloud, self.cropping.cell_size, self.encoding, self.provenance)
        check_reach(cloud, self.cropping.cell_size, recenter=self.encoding.frame != "sensor")

    @property
    def specs(self) -> tuple[tf.TensorSpec, tf.TensorSpec]:
        """Of the positions and the features that `scene` takes."""
        return tf.TensorSpec([None, 3], tf.float64), tf.TensorSpec([None, len(self.encoding.features)], tf.float32)

    def scene(self, xyz: tf.Tensor, features: tf.Tensor, labels: tf.Tensor | None = None) -> tuple[Scene, tf.Tensor]:
        """As `make_scene` gives them, with the encoding's features."""
        grid = (self.cropping.cell_size, self.cropping.subsample, self.encoding.frame != "sensor")
        find_noise = self.encoding.is_noise if self.encoding.local_heights or self.encoding.terrain else None
        period = _GRID_PERIOD * self.encoding.cell if self.in_one_pass else None
        with tf.device("CPU"):
            scene, rows = make_scene(xyz, self.encoding.clipped(features), labels, *grid, find_noise, period)
            return scene._replace(features=self.encoding.scene_features(scene.index.points, scene.features)), rows

    def store(self, data: Sequence[Cloud], folder: str | os.PathLike | None, split: Split | None = None) -> SceneStore:
        """Of the scenes that `split` gives, those that fill a crop are added, until they match the cloud."""
        lay_out = concrete(self.scene, *self.specs, tf.TensorSpec([None], tf.int32))

        def scenes() -> Iterator[Scene]:
            for given in progress_bar(data, "laying out scenes", "cloud"):
                cloud = self.usable(raw := self.with_features(given))
                self.check(raw, cloud)
                labels = self.classes.indices(cloud.true_labels, with_sets=True)
                columns = (cloud.xyz, cloud.features(self.encoding.names), labels)
                scene = lay_out(*columns)[0]
                if not scene.index.size:
                    raise InputError(f"{cloud.name} has no point with finite coordinates.")
                yield scene
                room = int(scene.index.size)
                for rows in split(len(cloud)) if split else ():
                    part = lay_out(*(values[rows] for values in columns))[0]
                    if part.index.size >= self.cropping.num_points:
                        yield part
                    if (room := room - int(part.index.size)) <= 0:
                        break

        if not len(data):
            raise InputError("There are no clouds.")
        return SceneStore(scenes(), folder)
