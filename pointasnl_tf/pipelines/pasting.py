"""Objects of rare classes, pasted into training crops so that a network meets them in many surroundings."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines.augmentation import random_turn
from pointasnl_tf.pipelines.cropping import Cropping, GridCrops
from pointasnl_tf.pipelines.encoding import Encoding
from pointasnl_tf.pipelines.scene_store import SceneStore
from pointasnl_tf.pipelines.seeds import seed_for

_RARE_SHARE = 0.02
_MIN_CELLS = 20  # Of a class, below which it is a few stray labels.
_MIN_HEIGHT = 2.0  # In cells. A lower class is a kind of ground.
_SOURCES_PER_CLASS = 1000
_WINDOW_SHARE = 0.16  # Of a crop's size: an object is the cells of one class in so small a window.
_PLACES = 32  # An object stands on the lowest of so many random points.


class Crop(NamedTuple):
    positions: tf.Tensor  # (N, 3)
    features: tf.Tensor  # (N, C)
    labels: tf.Tensor  # (N,)


class Pasting:
    """Adds `count` objects to a crop, each turned at random and as high above the ground as it was. Every rare class is
    drawn equally often. It suits things that stand alone, such as people and vehicles, and not parts of a wall."""

    def __init__(self, store: SceneStore, cropping: Cropping, encoding: Encoding, count: int, seed: int) -> None:
        if not (isinstance(cropping, GridCrops) and encoding.terrain and not cropping.radius):
            raise InputError("`pasted_objects` needs the crops and the heights above the ground of the quick recipe.")
        self.store, self.grid, self.count, self.seed = store, cropping, count, seed
        self.height_column = encoding.terrain_columns[1]
        self.sources = _rare_cells(store, self.height_column, _MIN_HEIGHT * encoding.cell, seed)

    def pasted(self, crop: Crop, number: tf.Tensor) -> Crop:
        """The objects replace the crop's first rows."""
        if not len(self.sources):
            return crop
        objects = [self._object(crop, number * self.count + slot) for slot in range(self.count)]
        columns = []
        for old, *new in zip(crop, *objects, strict=True):
            first = tf.concat(new, axis=0)[: self.grid.num_points]
            columns.append(tf.ensure_shape(tf.concat([first, old[tf.shape(first)[0] :]], axis=0), old.shape))
        return Crop(*columns)

    def _object(self, crop: Crop, number: tf.Tensor) -> Crop:
        draw = tf.random.stateless_uniform([], seed_for(self.seed, number, "object"), 0, len(self.sources), tf.int32)
        scene_number, row = tf.unstack(tf.gather(self.sources, draw))
        scene = self.store.scene(scene_number)
        center = scene.index.at(row)
        rows = self.grid.window(scene.index, center, -round((1 - _WINDOW_SHARE) * self.grid.num_points)).rows
        rows = tf.boolean_mask(rows, scene.take(scene.labels, rows) == scene.take(scene.labels, row))

        draws = seed_for(self.seed, number, "object's place")
        places = tf.random.stateless_uniform([_PLACES], draws, 0, self.grid.num_points, tf.int32)
        heights = tf.gather(crop.features, places)[:, self.height_column]
        lowest = tf.argmin(tf.abs(heights))
        lift = scene.take(scene.features, row)[self.height_column] - heights[lowest]
        target = crop.positions[places[lowest]] + lift * tf.constant([0.0, 0.0, 1.0])
        turn = random_turn(seed_for(self.seed, number, "object's turn"), axis=2)
        positions = (scene.index.at(rows) - center) @ turn + target
        return Crop(positions, scene.take(scene.features, rows), scene.take(scene.labels, rows))


def _rare_cells(store: SceneStore, height_column: int, min_height: float, seed: int) -> tf.Tensor:
    """(count, 2) scenes and rows, with as many of each rare class that stands above the ground."""
    counts = store.class_counts()
    totals, random = counts.sum(axis=0), np.random.default_rng(seed)
    sources: list[tuple[int, int]] = []
    for label in np.flatnonzero((totals >= _MIN_CELLS) & (totals < _RARE_SHARE * totals.sum())):
        wanted = random.multinomial(_SOURCES_PER_CLASS, counts[:, label] / totals[label])
        cells, heights = [], []
        for number in np.flatnonzero(wanted).tolist():
            rows, scene = (
                random.choice(np.flatnonzero(store.labels(number) == label), wanted[number]),
                store.scene(number),
            )
            cells += [(number, row) for row in rows]
            heights += scene.take(scene.features, rows)[:, height_column].numpy().tolist()
        if np.median(heights) >= min_height:
            sources += cells
    return tf.constant(sources, tf.int32, (len(sources), 2))
