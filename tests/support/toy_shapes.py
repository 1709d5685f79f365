"""Generated shapes, and a network that is small enough to trace and train in a moment."""

import h5py
import keras
import numpy as np
import tensorflow as tf

import pointasnl_tf as pa

CLASSES = pa.tasks.ClassTable(["ball", "disc", "rod"], ids=[0, 7, 255])
_PROPORTIONS = {0: (1, 1, 1), 7: (1, 1, 0.05), 255: (0.05, 0.05, 1)}


@keras.saving.register_keras_serializable("tests")
class ToyClassifier(keras.Model):
    def __init__(self, num_classes=3, feature_channels=0, adaptive_sampling=True, dropout_rate=0.0, l2=0.0, **kwargs):
        super().__init__(**kwargs)
        self.num_classes, self.feature_channels = num_classes, feature_channels
        self.dropout = pa.layers.Dropout(dropout_rate)
        self.unit = pa.layers.Unit(16)
        self.head = keras.layers.Dense(num_classes)
        self(tf.zeros([1, 4, 3 + feature_channels]))

    def call(self, inputs, training=False):
        pooled = tf.reduce_mean(self.unit(tf.square(inputs), training=training), axis=1)
        return self.head(self.dropout(pooled, training=training))

    def get_config(self):
        return {"num_classes": self.num_classes, "feature_channels": self.feature_channels}


def toy_shapes(count, seed=0, num_points=50):
    """(array, class id) pairs of any size and place."""
    random = np.random.default_rng(seed)
    ids = np.resize(CLASSES.ids, count).tolist()
    blobs = (random.normal(size=(num_points, 3)) * _PROPORTIONS[id_] for id_ in ids)
    return [(blob * random.uniform(1, 99) + random.normal(0, 99, 3), id_) for blob, id_ in zip(blobs, ids, strict=True)]


def toy_task(recipe="modern", features=(), seed=0, num_points=32, dropout_rate=0.0, **changes):
    keras.utils.set_random_seed(seed)
    recipe = pa.training.Recipe.named(recipe, **{"batch_size": 4, "learning_rate": 0.05} | changes)
    network = ToyClassifier(feature_channels=len(features), dropout_rate=dropout_rate)
    return pa.tasks.ShapeClassifier(network, CLASSES, recipe, num_points=num_points, features=features)


def write_modelnet_hdf5(folder, names, normals=True, per_class=2, num_points=40):
    """A set in the ply_hdf5 layout. Returns each split's rows and labels."""
    folder.mkdir(parents=True)
    (folder / "shape_names.txt").write_text("\n".join(names))
    random, written = np.random.default_rng(0), {}
    for split in ("train", "test"):
        labels = np.tile(np.arange(len(names)), per_class)
        rows = random.normal(size=(len(labels), num_points, 6)).astype(np.float32)
        with h5py.File(folder / f"ply_data_{split}0.h5", "w") as file:
            file.update(data=rows[..., :3], label=labels[:, None].astype(np.uint8))
            if normals:
                file["normal"] = rows[..., 3:]
        (folder / f"{split}_files.txt").write_text(f"data/elsewhere/ply_data_{split}0.h5\n")
        written[split] = rows, labels
    return written
