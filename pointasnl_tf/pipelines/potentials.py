"""Centres for training crops that visit all places of all scenes equally often.

The endless stream of crops is cut into sweeps. Each is planned in advance from the seed and its own number alone,
so any sample can be made without those before it.
"""

import numpy as np
import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines.cropping import GridCrops, closeness
from pointasnl_tf.pipelines.scene_store import SceneStore
from pointasnl_tf.pipelines.seeds import permutation, seed_for
from pointasnl_tf.pipelines.tile_index import FAN_OUT, TILE_SIZES, nth_smallest

_VIEWS = 4  # A sweep shows each point about this often.
_MAX_ROWS_TO_A_LABEL = 3
_REGION = TILE_SIZES[0]  # Potentials are compared within so many rows, and never over a whole large scene.


class PotentialSweeps:
    """Each tile has a potential, at one of its points. A crop is centred where that is lowest, and raises those of
    its points by (1 - d² / r²)². Unlabelled points are never picked while there are others, and a region with few
    labels gets few crops."""

    def __init__(self, store: SceneStore, grid: GridCrops, seed: int) -> None:
        self.store, self.grid, self.seed = store, grid, seed
        regions, wanted = [], []
        for scene, size in enumerate(store.sizes):
            is_labeled = store.labels(scene) >= 0
            for first in range(0, size, _REGION):
                part = is_labeled[first : first + _REGION]
                regions.append((scene, first, len(part)))
                wanted.append(min(len(part), _MAX_ROWS_TO_A_LABEL * np.count_nonzero(part)))
        counts = np.ceil(_VIEWS * np.array(wanted) / grid.num_points).astype(int)
        if not counts.any():
            raise InputError("No training point has a label that the model knows.")
        regions, counts = np.array(regions)[counts > 0], counts[counts > 0]
        self.length = int(counts.sum())
        self._regions = tf.constant(np.column_stack([regions, counts]), tf.int32)

    def centers(self, numbers: tf.data.Dataset) -> tf.data.Dataset:
        """For each sample number: (the number, a scene, the row of that scene at the centre)."""

        def look_up(state: tuple[tf.Tensor, tf.Tensor], number: tf.Tensor) -> tuple[tuple, tuple]:
            sweep = number // self.length
            plan = tf.cond(sweep == state[0], lambda: state[1], lambda: self.plan(sweep))
            return (sweep, plan), (number, *tf.unstack(tf.gather(plan, number % self.length)))

        nothing = (tf.constant(-1, tf.int64), tf.zeros([self.length, 2], tf.int32))
        return numbers.scan(nothing, tf.autograph.experimental.do_not_convert(look_up))

    def plan(self, sweep: tf.Tensor) -> tf.Tensor:
        """The (length, 2) scenes and rows of one sweep, in random order."""
        count = len(self._regions)

        def add(region: tf.Tensor, picks: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            seed = seed_for(self.seed, sweep * count + tf.cast(region, tf.int64), "potentials")
            return region + 1, picks.write(region, self._plan_region(tf.gather(self._regions, region), seed))

        picks = tf.TensorArray(tf.int32, count, infer_shape=False, element_shape=[None, 2])
        picks = tf.while_loop(lambda region, _: region < count, add, (0, picks), parallel_iterations=1)[1]
        order = permutation(self.length, seed_for(self.seed, sweep, "sweep"))
        return tf.ensure_shape(tf.gather(picks.concat(), order), [self.length, 2])

    def _plan_region(self, region: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        number, first, size, count = tf.unstack(region)
        scene, starts = self.store.scene(number), tf.range(0, size, FAN_OUT)
        within, chance = tf.unstack(tf.random.stateless_uniform([2, tf.size(starts)], seed))
        rows = first + starts + tf.cast(within * tf.cast(tf.minimum(size - starts, FAN_OUT), tf.float32), tf.int32)
        sites = scene.index.at(rows)

        def pick(step: tf.Tensor, potentials: tf.Tensor, picks: tf.TensorArray) -> tuple:
            lowest = tf.argmin(potentials)
            distances = self.grid.metric(sites - tf.gather(sites, lowest))
            edge = self.grid.limit
            if not self.grid.radius:
                edge = nth_smallest(distances, self.grid.num_points // FAN_OUT + 1, edge)
            return step + 1, potentials + closeness(distances, edge), picks.write(step, tf.gather(rows, lowest))

        potentials = 1e-3 * chance + 1e4 * tf.cast(scene.take(scene.labels, rows) < 0, tf.float32)
        state = (0, potentials, tf.TensorArray(tf.int32, count, element_shape=[]))
        picks = tf.while_loop(lambda step, *_: step < count, pick, state, parallel_iterations=1)[2].stack()
        return tf.stack([tf.fill([count], number), picks], axis=1)
