"""Running a segmenter's traced functions on a cloud: at once, or on a large one block by block."""

import concurrent.futures
import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.clouds.positions import LazyPositions
from pointasnl_tf.pipelines.scene import Scene
from pointasnl_tf.tasks import blocks
from pointasnl_tf.tasks.labeling import run_job
from pointasnl_tf.tasks.scene_checks import HIDING_FIELDS
from pointasnl_tf.tasks.scene_layout import SceneLayout

CONTEXT_ONLY = "context_only"

Answer = Callable[[bool], Sequence[np.ndarray]]  # Gives `Answers`, with the probabilities if it is asked for them.


@dataclasses.dataclass(frozen=True)
class SceneLabeler:
    """`lay_out` is the traced `layout.scene`, and `vote` labels some rows of its scene."""

    layout: SceneLayout
    reach: blocks.Reach
    lay_out: Callable
    vote: Callable
    num_votes: int

    def prepare(self, raw: PointCloud, context: Sequence[PointCloud]) -> Answer:
        """Checks the cloud, and does the work that any of its answers needs."""
        is_large = self.layout.in_one_pass and len(raw) > blocks.MAX_POINTS
        return self._in_blocks(raw, context) if is_large else self._at_once(raw, context)

    def _at_once(self, raw: PointCloud, context: Sequence[PointCloud]) -> Answer:
        parts = [self.layout.usable(raw), *(self.layout.usable(part, raw) for part in context)]
        with concurrent.futures.ThreadPoolExecutor(1) as pool:  # On a small cloud, checking takes as long as this.
            laid_out = pool.submit(self._laid_out, parts)
            self.layout.check(raw, parts[0])
        return functools.partial(self._answers, *laid_out.result())

    def _in_blocks(self, raw: PointCloud, context: Sequence[PointCloud]) -> Answer:
        layout, names = self.layout, [*self.layout.encoding.names, *HIDING_FIELDS, CONTEXT_ONLY]
        given = [part.with_only(names) for part in (raw, *context)]
        sample = given[0].select(slice(None, None, 1000))

        def usable_positions(part: PointCloud) -> LazyPositions:
            hiding = part.with_only(HIDING_FIELDS)
            return LazyPositions(len(part), lambda rows: layout.usable(hiding.select(rows), sample).xyz)

        positions = list(map(usable_positions, given))
        layout.check(raw, PointCloud(positions[0], given[0].fields, path=raw.path))
        partition = blocks.Partition(positions, self.reach, layout.cropping.cell_size)

        def laid_out(block: blocks.Block) -> tuple[Scene, tf.Tensor]:
            parts = [given[0].select(block.rows), *map(PointCloud.select, given, block.context, strict=False)]
            return self._laid_out([layout.usable(part, sample) for part in parts])

        def answer(with_probabilities: bool) -> list[np.ndarray]:
            width = len(layout.classes) if with_probabilities else 0
            return partition.gather(laid_out, lambda scene: self._answers(*scene, with_probabilities), width)

        return answer

    def _laid_out(self, parts: Sequence[PointCloud]) -> tuple[Scene, tf.Tensor]:
        """The scene of all parts, and the rows of the first. The copy of their points is gone before the votes."""
        columns = ([part.xyz for part in parts], [part.features(self.layout.encoding.names) for part in parts])
        scene, rows = self.lay_out(*[tf.concat(list(map(tf.convert_to_tensor, arrays)), axis=0) for arrays in columns])
        return scene, tf.where(context_rows(parts[0]), -1, rows[: len(parts[0])])

    def _answers(self, scene: Scene, rows: tf.Tensor, with_probabilities: bool) -> list[np.ndarray]:
        vote = functools.partial(self.vote, scene, rows, self.num_votes, with_probabilities)
        return [values.numpy() for values in run_job(vote, "labelling")]


def context_rows(cloud: PointCloud) -> np.ndarray:
    """A mask of the rows that get no answer, and only serve as context."""
    return cloud[CONTEXT_ONLY].astype(bool) if CONTEXT_ONLY in cloud else np.zeros(len(cloud), bool)
