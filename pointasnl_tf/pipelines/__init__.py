"""tf.data pipelines: cropping, augmentation and batching, all in the graph."""

from pointasnl_tf.pipelines.seeds import permutation, seed_for, shuffled_index
from pointasnl_tf.pipelines.stream import SampleStream

__all__ = ["SampleStream", "permutation", "seed_for", "shuffled_index"]
