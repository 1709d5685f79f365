"""tf.data pipelines: cropping, augmentation and batching, all in the graph."""

from pointasnl_tf.pipelines.cropping import Blocks, Cropping, GridCrops
from pointasnl_tf.pipelines.encoding import Encoding, Feature
from pointasnl_tf.pipelines.seeds import permutation, seed_for, shuffled_index
from pointasnl_tf.pipelines.stream import SampleStream

__all__ = [
    "Blocks",
    "Cropping",
    "Encoding",
    "Feature",
    "GridCrops",
    "SampleStream",
    "permutation",
    "seed_for",
    "shuffled_index",
]
