"""The benchmark data sets, from their downloads. Nothing here uses the network."""

import os
from typing import Any

from pointasnl_tf.data_prep import generated_rooms, landscapes
from pointasnl_tf.data_prep.builder import Builder
from pointasnl_tf.data_prep.modelnet import Modelnet10, Modelnet40
from pointasnl_tf.data_prep.prepared import Prepared
from pointasnl_tf.data_prep.s3dis import S3dis
from pointasnl_tf.data_prep.scannet import Scannet
from pointasnl_tf.data_prep.semantic_kitti import SemanticKitti
from pointasnl_tf.data_prep.shapenet_part import ShapenetPart
from pointasnl_tf.errors import InputError

__all__ = ["BUILDERS", "Builder", "Prepared", "generated_rooms", "landscapes", "load", "make_builder"]

BUILDERS: dict[str, type[Builder]] = {
    "modelnet10": Modelnet10,
    "modelnet40": Modelnet40,
    "shapenet_part": ShapenetPart,
    "s3dis": S3dis,
    "scannet": Scannet,
    "semantic_kitti": SemanticKitti,
}


def make_builder(
    name: str, source: str | os.PathLike, prepared_dir: str | os.PathLike | None = None, **settings: Any
) -> Builder:
    """The tensorflow-datasets builder of a benchmark set.

    Args:
        name: As for `load`.
        source: The download's folder, which is only read.
        prepared_dir: Where the prepared data is kept. By default, the user's cache.
        **settings: Those of the set's builder.
    """
    if name not in BUILDERS:
        raise InputError(f"There is no data set {name!r}. There are: {', '.join(BUILDERS)}.")
    return BUILDERS[name](source, prepared_dir, **settings)


def load(
    name: str,
    source: str | os.PathLike,
    split: str = "train",
    prepared_dir: str | os.PathLike | None = None,
    **settings: Any,
) -> Prepared:
    """One split of a benchmark set, as the sequence that a task takes. The first call prepares it.

    Args:
        name: "modelnet10", "modelnet40", "shapenet_part", "s3dis", "scannet" or "semantic_kitti".
        source: The download's folder, which is only read.
        split: "train", or another split of that set.
        prepared_dir: Where the prepared data is kept. By default, the user's cache.
        **settings: Those of the set's builder.

    Example:
        ```python
        test = pa.data_prep.load("modelnet40", "modelnet40_normal_resampled", split="test")
        shape, class_id = test[0]
        ```
    """
    return make_builder(name, source, prepared_dir, **settings).load(split)
