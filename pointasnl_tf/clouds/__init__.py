"""The PointCloud type, and reading, writing and drawing clouds. Nothing here needs TensorFlow."""

from pointasnl_tf.clouds.atomic import atomic_path
from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.drawing import draw
from pointasnl_tf.clouds.fields import COLOR, NORMAL, expand_names
from pointasnl_tf.clouds.folders import Files, find_files
from pointasnl_tf.clouds.formats.numbers import read_numbers
from pointasnl_tf.clouds.meshes import sample_surface, surface_area
from pointasnl_tf.clouds.palette import class_colors
from pointasnl_tf.clouds.reading import as_cloud, read, read_all
from pointasnl_tf.clouds.writing import write

__all__ = [
    "COLOR",
    "NORMAL",
    "Files",
    "PointCloud",
    "as_cloud",
    "atomic_path",
    "class_colors",
    "draw",
    "expand_names",
    "find_files",
    "read",
    "read_all",
    "read_numbers",
    "sample_surface",
    "surface_area",
    "write",
]
