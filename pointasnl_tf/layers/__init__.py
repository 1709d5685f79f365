"""Keras layers. Each can be used alone in any Keras model."""

from pointasnl_tf.layers.adaptive_sampling import AdaptiveSampling
from pointasnl_tf.layers.decoder_level import DecoderLevel, FeaturePropagation
from pointasnl_tf.layers.dropout import Dropout
from pointasnl_tf.layers.encoder_level import EncoderLevel
from pointasnl_tf.layers.global_pooling import GlobalPooling
from pointasnl_tf.layers.point_conv import PointConv
from pointasnl_tf.layers.point_nonlocal import PointNonLocal
from pointasnl_tf.layers.repulsion import repulsion_loss
from pointasnl_tf.layers.unit import Unit, set_momentum, set_synchronized

__all__ = [
    "AdaptiveSampling",
    "DecoderLevel",
    "Dropout",
    "EncoderLevel",
    "FeaturePropagation",
    "GlobalPooling",
    "PointConv",
    "PointNonLocal",
    "Unit",
    "repulsion_loss",
    "set_momentum",
    "set_synchronized",
]
