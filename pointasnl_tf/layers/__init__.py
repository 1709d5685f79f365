"""Keras layers. Each can be used alone in any Keras model."""

from pointasnl_tf.layers.adaptive_sampling import AdaptiveSampling
from pointasnl_tf.layers.cell_level import CellLevel
from pointasnl_tf.layers.decoder_level import DecoderLevel, FeaturePropagation
from pointasnl_tf.layers.dropout import Dropout
from pointasnl_tf.layers.encoder_level import EncoderLevel
from pointasnl_tf.layers.global_pooling import GlobalPooling
from pointasnl_tf.layers.lae_conv import LAEConv
from pointasnl_tf.layers.local_shape import LocalShape
from pointasnl_tf.layers.max_cells import EdgeConv, PointNetCell
from pointasnl_tf.layers.point_conv import PointConv
from pointasnl_tf.layers.point_nonlocal import PointNonLocal
from pointasnl_tf.layers.repulsion import paper_repulsion_loss, repulsion_loss
from pointasnl_tf.layers.spatial_attention import SpatialAttention
from pointasnl_tf.layers.unit import Unit, set_momentum, set_precision, set_synchronized

__all__ = [
    "AdaptiveSampling",
    "CellLevel",
    "DecoderLevel",
    "Dropout",
    "EdgeConv",
    "EncoderLevel",
    "FeaturePropagation",
    "GlobalPooling",
    "LAEConv",
    "LocalShape",
    "PointConv",
    "PointNetCell",
    "PointNonLocal",
    "SpatialAttention",
    "Unit",
    "paper_repulsion_loss",
    "repulsion_loss",
    "set_momentum",
    "set_precision",
    "set_synchronized",
]
