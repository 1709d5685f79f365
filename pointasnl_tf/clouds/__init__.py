"""The PointCloud type, and reading, writing and drawing clouds. Nothing here needs TensorFlow."""

from pointasnl_tf.clouds.atomic import atomic_path
from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.drawing import draw
from pointasnl_tf.clouds.fields import COLOR, NORMAL
from pointasnl_tf.clouds.formats.numbers import read_numbers
from pointasnl_tf.clouds.meshes import sample_surface, surface_area
from pointasnl_tf.clouds.palette import class_colors
from pointasnl_tf.clouds.reading import as_cloud, read

__all__ = [
    "COLOR",
    "NORMAL",
    "PointCloud",
    "as_cloud",
    "atomic_path",
    "class_colors",
    "draw",
    "read",
    "read_numbers",
    "sample_surface",
    "surface_area",
]
