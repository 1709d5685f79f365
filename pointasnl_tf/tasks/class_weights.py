"""Class weights from labelled clouds."""

from collections.abc import Sequence

import numpy as np

from pointasnl_tf import clouds, training
from pointasnl_tf.tasks.class_table import ClassTable


def weigh_classes(data: Sequence, classes: ClassTable) -> tuple[float, ...]:
    """`training.class_weights` of the points of all clouds. It names the classes that have none."""
    counts = np.zeros(len(classes), np.int64)
    for cloud in training.progress_bar(data, "counting classes", "cloud"):
        counts += np.bincount(classes.indices(clouds.as_cloud(cloud).labels) + 1, minlength=len(classes) + 1)[1:]
    if not counts.any():
        raise ValueError(f"No training point has any of the class ids {', '.join(map(str, classes.ids))}.")
    if missing := [name for name, count in zip(classes.names, counts, strict=True) if not count]:
        print(f"Not in the training data, and so never learned: {', '.join(missing)}.")
    return training.class_weights(counts)
