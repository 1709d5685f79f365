"""Networks: (batch, points, 3 + feature_channels) in, logits out."""

from typing import Any, NamedTuple

from pointasnl_tf.models.classifier import PointASNLClassifier
from pointasnl_tf.models.compact import CompactPointASNLSegmenter
from pointasnl_tf.models.ensemble import Ensemble
from pointasnl_tf.models.point_attention import PointAttentionSegmenter, PointNet2Segmenter
from pointasnl_tf.models.pyramid import PyramidSegmenter
from pointasnl_tf.models.release_checkpoint import load_release_checkpoint
from pointasnl_tf.models.segmenters import DeepPointASNLSegmenter, PointASNLPartSegmenter, PointASNLSegmenter, Segmenter

__all__ = [
    "NETWORKS",
    "CompactPointASNLSegmenter",
    "DeepPointASNLSegmenter",
    "Ensemble",
    "PointASNLClassifier",
    "PointASNLPartSegmenter",
    "PointASNLSegmenter",
    "PointAttentionSegmenter",
    "PointNet2Segmenter",
    "PyramidSegmenter",
    "Segmenter",
    "load_release_checkpoint",
]


class NetworkEntry(NamedTuple):
    cls: Any
    tasks: tuple[str, ...]  # Of "shapes", "scenes" and "parts".
    options: tuple[str, ...]  # Its arguments. Those that are also training settings are passed on.


def _entry(cls: Any, *tasks: str) -> NetworkEntry:
    return NetworkEntry(cls, tasks, tuple(cls.argument_names()))


# By the name that the setting `model` takes.
NETWORKS = {
    "pyramid": _entry(PyramidSegmenter, "scenes"),
    "pointasnl_cls": _entry(PointASNLClassifier, "shapes"),
    "pointasnl_sem_seg": _entry(PointASNLSegmenter, "scenes"),
    "pointasnl_sem_seg_res": _entry(DeepPointASNLSegmenter, "scenes"),
    "pointasnl_part_seg": _entry(PointASNLPartSegmenter, "parts"),
    "pointasnl_compact": _entry(CompactPointASNLSegmenter, "scenes", "parts"),
    "point_attention": _entry(PointAttentionSegmenter, "scenes", "parts"),
    "pointnet2": _entry(PointNet2Segmenter, "scenes"),
}
