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
    network_flags.COMPACT: models.CompactPointASNLSegmenter,
    network_flags.POINT_ATTENTION: models.PointAttentionSegmenter,
    network_flags.POINTNET2: models.PointNet2Segmenter,
}


def define(flags: Flags) -> None:
    flags.define(("blocks", "grid"), "cropping", None, "Scenes: columns of raw points, or crops of a grid's cells.")
    if flags.command == "prepare":
        return
    note = " For a checkpoint of the release." if flags.command == "evaluate" else ""
    flags.define(float, "block_size", None, f"Blocks: the side of a column, in metres.{note}")
    flags.define(float, "block_context", None, f"Blocks: the margin on each side.{note}", minimum=0)
    flags.define(float, "first_subsampling_dl", None, f"Grid: the side of a cell, in metres.{note}")
    flags.define(float, "in_radius", None, f"Grid: the radius of a crop, or 0 for the nearest points.{note}", minimum=0)
    flags.define(FRAMES, "frame", None, f"Scenes: where positions count from.{note}")
    flags.define(VOTING, "voting", None, "Scenes: how the answers for a point are pooled.")


def network(
    flags: Flags, num_classes: int, feature_channels: int, default: str = "pointasnl_sem_seg_res", **settings: Any
) -> keras.Model:
    """The segmentation network that the flags ask for. `settings` are for `network_flags.arguments`."""
    if (name := flags.model or default) not in NETWORKS:
        raise ValueError(f"--model {name} cannot label scenes. Use one of: {', '.join(NETWORKS)}.")
    return NETWORKS[name](num_classes, feature_channels, **network_flags.arguments(flags, name, **settings))
