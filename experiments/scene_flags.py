"""Flags for a scene segmenter's network and cropping, which benchmarks and the user's own files share."""

from typing import Any

import keras

from pointasnl_tf import models
from pointasnl_tf.experiments import network_flags
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.pipelines.encoding import FRAMES
from pointasnl_tf.pipelines.voting import VOTING

NETWORKS = {
    "pointasnl_sem_seg": models.PointASNLSegmenter,
    "pointasnl_sem_seg_res": models.DeepPointASNLSegmenter,
    network_flags.POINT_ATTENTION: models.PointAttentionSegmenter,
    network_flags.POINTNET2: models.PointNet2Segmenter,
}


def define(flags: Flags) -> None:
    flags.define(("blocks", "grid"), "cropping", None, "Scenes: columns of raw points, or crops of a grid's cells.")
    flags.define(float, "block_size", None, "Blocks: the side of a column, in metres.")
    flags.define(float, "block_context", None, "Blocks: the margin on each side.", minimum=0)
    flags.define(float, "first_subsampling_dl", None, "Grid: the side of a cell, in metres.")
    flags.define(float, "in_radius", None, "Grid: the radius of a crop, or 0 for the nearest points.", minimum=0)
    flags.define(FRAMES, "frame", None, "Scenes: where the positions that the network sees count from.")
    flags.define(VOTING, "voting", None, "Scenes: how the answers for a point are pooled.")


def network(
    flags: Flags, num_classes: int, feature_channels: int, default: str = "pointasnl_sem_seg_res", **settings: Any
) -> keras.Model:
    """The segmentation network that the flags ask for. `settings` are for `network_flags.arguments`."""
    if (name := flags.model or default) not in NETWORKS:
        raise ValueError(f"--model {name} cannot label scenes. Use one of: {', '.join(NETWORKS)}.")
    return NETWORKS[name](num_classes, feature_channels, **network_flags.arguments(flags, name, **settings))
