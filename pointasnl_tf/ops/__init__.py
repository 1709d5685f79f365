"""Tensor functions. Each has a portable definition in stock TensorFlow ops, and most have a compiled kernel.

The names here are public. The fused ops that the layers are made of are in this package's other modules.
"""

from pointasnl_tf.kernels import has_bfloat16, instruction_set, library_files
from pointasnl_tf.ops.directions import directional_neighbors
from pointasnl_tf.ops.form import Form, use
from pointasnl_tf.ops.grid_subsample import grid_subsample
from pointasnl_tf.ops.grouping import group, group_max, group_sum
from pointasnl_tf.ops.interpolation import interpolate, interpolation_weights
from pointasnl_tf.ops.neighbors import ball_query, knn
from pointasnl_tf.ops.sampling import farthest_point_sample

__all__ = [
    "Form",
    "ball_query",
    "directional_neighbors",
    "farthest_point_sample",
    "grid_subsample",
    "group",
    "group_max",
    "group_sum",
    "has_bfloat16",
    "instruction_set",
    "interpolate",
    "interpolation_weights",
    "knn",
    "library_files",
    "use",
]
