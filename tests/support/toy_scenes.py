"""Made-up scenes, and segmenters that are small enough to trace in a moment."""

import keras
import numpy as np
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.pipelines import Blocks, Encoding, GridCrops

CLASSES = pa.tasks.ClassTable(["floor", "box", "lamp"], ids=[0, 2, 6])
GRID = GridCrops(cell_size=0.05, num_points=256)
BLOCKS = Blocks(size=1.0, context=0.1, num_points=256)


@keras.saving.register_keras_serializable("tests")
class ToySegmenter(keras.Model):
    """One dense layer on each point's input. It takes the real networks' arguments."""

    def __init__(self, num_classes=3, feature_channels=3, **kwargs):
        super().__init__()
        self.num_classes, self.feature_channels = num_classes, feature_channels
        self.head = keras.layers.Dense(num_classes, name="head")
        self(tf.zeros([1, 4, 3 + feature_channels]))

    def compute_output_shape(self, inputs_shape):
        return (*inputs_shape[:2], self.num_classes)

    def call(self, inputs, training=False):
        return self.head(inputs)

    def get_config(self):
        return {"num_classes": self.num_classes, "feature_channels": self.feature_channels}


def toy_scene(num_points=3000, seed=0, side=3.0):
    """A floor with things above it, to the millimetre. Each class has one of red, green and blue, and 255 has none."""
    random = np.random.default_rng(seed)
    flat = random.uniform(0, side, (num_points, 2))
    index = random.choice(4, num_points, p=[0.5, 0.3, 0.15, 0.05])
    xyz = np.column_stack([flat, 0.3 * index + random.normal(0, 0.005, num_points)]).round(3)
    color = 255 * np.eye(4, 3, dtype=np.uint8)[index]
    return pa.clouds.PointCloud(xyz, {"color": color, "label": np.array([*CLASSES.ids, 255])[index]})


def toy_segmenter(cropping=GRID, encoding=None, seed=0, **kwargs):
    """An untrained task, whose answers depend on where a point lies in its crops."""
    keras.utils.set_random_seed(seed)
    encoding = encoding or Encoding(pa.clouds.COLOR)
    network = ToySegmenter(feature_channels=encoding.channels)
    return pa.tasks.SceneSegmenter(network, CLASSES, cropping, encoding, **kwargs)


def color_reader(cropping=GRID, **kwargs):
    """A task that gets a `toy_scene` right, provided that features, points and answers stay together."""
    task = toy_segmenter(cropping, **kwargs)
    task.network.head.set_weights([20 * np.eye(6, 3, k=-3), np.zeros(3)])
    return task


def street_segmenter():
    """Tells a street's ground (2) from its blocks (6) by intensity, and never answers 9."""
    network = ToySegmenter(3, 1)
    network.head.set_weights([np.array([[0, 0, 0]] * 3 + [[-1, 1, 0]]), np.array([0, 0, -1])])
    classes = pa.tasks.ClassTable(["ground", "block", "water"], [2, 6, 9])
    encoding = pa.pipelines.Encoding([pa.pipelines.Feature("intensity", 600, 0.01)])
    return pa.tasks.SceneSegmenter(network, classes, pa.pipelines.GridCrops(0.15, 512), encoding)
