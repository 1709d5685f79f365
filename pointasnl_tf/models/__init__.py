"""Networks: (batch, points, 3 + feature_channels) in, logits out."""

from pointasnl_tf.models.classifier import PointASNLClassifier
from pointasnl_tf.models.compact import CompactPointASNLSegmenter
from pointasnl_tf.models.ensemble import Ensemble
from pointasnl_tf.models.point_attention import PointAttentionSegmenter, PointNet2Segmenter
from pointasnl_tf.models.release_checkpoint import load_release_checkpoint
from pointasnl_tf.models.segmenters import DeepPointASNLSegmenter, PointASNLPartSegmenter, PointASNLSegmenter

__all__ = [
    "CompactPointASNLSegmenter",
    "DeepPointASNLSegmenter",
    "Ensemble",
    "PointASNLClassifier",
    "PointASNLPartSegmenter",
    "PointASNLSegmenter",
    "PointAttentionSegmenter",
    "PointNet2Segmenter",
    "load_release_checkpoint",
]
