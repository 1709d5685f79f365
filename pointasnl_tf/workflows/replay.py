"""Clouds that remind an adapted model of what it knew, where the user's labels do not contradict that."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pointasnl_tf import tasks
from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.clouds.units import METER
from pointasnl_tf.data_prep.landscapes import landscape
from pointasnl_tf.tasks.setup.adaptation import DIVIDED
from pointasnl_tf.workflows.airborne_views import RETURNS, piece

_FIRST_SEED = 900_000
# The kind, the pulses to a square metre, and the side in metres.
_LANDSCAPES = (
    ("village", 12, 90),
    ("village", 3, 140),
    ("city", 20, 80),
    ("city", 4, 150),
    ("industry", 1, 260),
    ("mountain", 6, 90),
)
_MIN_DENSITY, _MAX_SIDE = 0.3, 400
_OWN_CLOUDS, _OWN_POINTS = 4, 600_000  # In all.
_SURE = 0.9


def replayed_clouds(task: tasks.SceneSegmenter, data: Sequence) -> list[PointCloud]:
    """Generated landscapes, and pieces of the user's own clouds. Only points of the `replayed_ids` have labels.

    Where the user has divided a class, its label allows any of the parts.
    """
    replayed = []
    for cloud in (*_landscapes(task.provenance.spacing), *_as_first_labeled(task, data)):
        labels = np.where(np.isin(cloud.labels, task.provenance.replayed_ids), cloud.labels, -1)
        labels[np.isin(DIVIDED + labels, list(dict(task.classes.sets)))] += DIVIDED
        if (labels >= 0).any():
            fields = {name: cloud[name] for name in RETURNS} | {"label": labels}
            replayed.append(PointCloud(cloud.xyz, fields, unit=METER, up="z"))
    return replayed


def _landscapes(spacing: float | None) -> Iterator[PointCloud]:
    """None is denser than the user's survey: a roof that is seen only in dense scans is forgotten in sparse ones."""
    own_density = max(1 / spacing**2, _MIN_DENSITY) if spacing else math.inf
    for seed, (kind, usual_density, side) in enumerate(_LANDSCAPES, _FIRST_SEED):
        density = min(usual_density, own_density)
        yield landscape(seed, kind, density, min(side * math.sqrt(usual_density / density), _MAX_SIDE))


def _as_first_labeled(task: tasks.SceneSegmenter, data: Sequence) -> Iterator[PointCloud]:
    """Where the user gave no label, the ready-made model's sure answers. They cover what no generator foresees."""
    ready_made, random = tasks.from_pretrained("airborne"), np.random.default_rng(0)
    numbers = range(0, len(data), math.ceil(len(data) / _OWN_CLOUDS))
    for number in numbers:
        cloud = task.layout.usable(task.with_features(data[number]))
        cloud = piece(cloud.select(np.isfinite(cloud.xyz).all(axis=1)), _OWN_POINTS // len(numbers), random)
        is_unlabeled = task.classes.indices(cloud.labels, with_sets=True) < 0
        plain = PointCloud(cloud.xyz, {name: cloud[name] for name in RETURNS}, unit=METER, up="z")
        labeling = ready_made.labeling(plain)
        yield plain.with_fields(label=np.where(is_unlabeled & (labeling.confidence >= _SURE), labeling.ids, -1))
