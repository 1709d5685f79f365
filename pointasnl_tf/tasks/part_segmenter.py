"""One part for each point of a shape whose category is known."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from pointasnl_tf import clouds, models
from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines import SampleStream, seed_for, shuffled_index
from pointasnl_tf.pipelines.parts import deal, vote_on_shape, whole_shape
from pointasnl_tf.pipelines.shapes import ShapeAugmentation
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.part_table import Category, PartTable
from pointasnl_tf.tasks.pretrained import Pretrained, new_network
from pointasnl_tf.tasks.raw_input import Cloud, to_cloud
from pointasnl_tf.tasks.task import Task, concrete
from pointasnl_tf.training import Recipe, confusion_matrix, progress_bar
from pointasnl_tf.training.part_scores import PartScores, shape_iou

Data = Sequence[tuple[clouds.PointCloud, Category]]

CATEGORY = "category"


@keras.saving.register_keras_serializable("pointasnl_tf")
class PartSegmenter(Task):
    """Labels every point of a shape, of any size, place and scale, with one of the parts of its category.

    A shape is a `PointCloud`, a file's path, or an array with the columns x, y, z and perhaps the normals. Its category
    is a name, or a position in `categories`. Labelled data is a sequence of (cloud with part ids as labels, category).
    In a batch and in a request to an export, the category's position is the last feature of every point.

    Args:
        network: As for `Task`. Its `num_categories` must match `categories`.
        classes: The parts of all categories.
        categories: {a category's name: the ids of its parts}.
        recipe: A `training.Recipe`, or its name.
        num_points: How many points the network sees at once.
        normals: Whether it takes normals.
        up: The axis that points up in the training data.
    """

    monitor = "instance_mean_iou"

    def __init__(
        self,
        network: keras.Model,
        classes: ClassTable | Sequence[str],
        categories: Mapping[str, Sequence[int]] | Sequence[tuple[str, Sequence[int]]],
        recipe: Recipe | str = "release",
        num_points: int = 2048,
        normals: bool = False,
        up: str = "y",
        **kwargs: Any,
    ) -> None:
        super().__init__(network, classes, recipe, **kwargs)
        self.categories = PartTable.of(dict(categories), self.classes)
        found = network.feature_channels, getattr(network, "num_categories", 0)
        if found != (wanted := (3 * normals, len(self.categories))):
            raise InputError(f"The network's feature_channels and num_categories are {found}, and must be {wanted}.")
        if num_points < 1:
            raise InputError(f"num_points must be at least 1, not {num_points}.")
        self.num_points = num_points
        self.normals = normals
        self.up = up
        self.features = (*(clouds.NORMAL if normals else ()), CATEGORY)
        self._cloud_spec = (tf.TensorSpec([None, 3], tf.float64), tf.TensorSpec([None, len(self.features)]))

    @classmethod
    def from_shapes(
        cls,
        data: Data,
        normals: bool | None = None,
        *,
        classes: ClassTable | None = None,
        categories: Mapping[str, Sequence[int]] | None = None,
        num_points: int = 2048,
        up: str = "y",
        class_weights: Sequence[float] | None = None,
        make_network: Callable[..., keras.Model] | None = None,
        pretrained: Pretrained | None = None,
        recipe: Recipe | str = "release",
    ) -> Self:
        """A new part segmenter for labelled shapes.

            task = PartSegmenter.from_shapes([(clouds.read("chair_1.ply"), "chair"), (clouds.read("mug.ply"), "mug")])

        Args:
            data: (cloud with part ids as labels, the name of its category) pairs.
            normals: Whether to learn from normals. By default, if all shapes have them.
            classes: The parts of all categories. By default every id that occurs.
            categories: {a category's name: the ids of its parts}. By default those that occur.
            num_points: How many points the network sees at once.
            up: The axis that points up.
            class_weights: Of each part in the loss. By default all weigh alike.
            make_network: Takes the numbers of parts and of feature channels, and `num_categories`. By default
                PointASNL's part segmenter.
            pretrained: From `load_pretrained`. Its layers are kept where they fit.
            recipe: A `training.Recipe`, or its name.
        """
        if not len(data):
            raise InputError("There are no shapes to learn from.")
        categories = categories or _parts_by_category(data)
        ids = sorted(set().union(*categories.values()))
        classes = classes or getattr(data, "classes", None) or ClassTable(map(str, ids), ids)
        if normals is None:
            normals = all(name in cloud for cloud, _ in data for name in clouds.NORMAL)
        make_network = functools.partial(make_network or models.PointASNLPartSegmenter, num_categories=len(categories))
        network = new_network(classes, 3 * normals, make_network, pretrained)
        return cls(network, classes, categories, recipe, num_points, normals, up, class_weights=class_weights)

    def call(self, inputs: tf.Tensor, training: bool = False, embeddings: bool = False) -> tf.Tensor:
        one_hot = tf.one_hot(self._category(inputs), len(self.categories), dtype=inputs.dtype)
        return super().call(tf.concat([inputs[..., :-1], one_hot], axis=-1), training, embeddings)

    def label(self, shape: Cloud, category: Category, num_votes: int = 1) -> np.ndarray:
        """One part id for each point, in order, and `classes.unlabeled_id` for a row that is not finite.

        Args:
            shape: A cloud, a path or an array.
            category: The shape's category, by name or position.
            num_votes: How many times the shape is labelled. The probabilities are averaged.
        """
        return self.labeling(shape, category, num_votes)[0]

    def labeling(self, shape: Cloud, category: Category, num_votes: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """What `label` gives, and (N, parts) probabilities, which are 0 for the parts of other categories."""
        if num_votes < 1:
            raise InputError(f"num_votes must be at least 1, not {num_votes}.")
        predict = self.traced(self._trace, num_votes)
        indices, probabilities = predict(*map(tf.constant, self._columns(shape, category)))
        return self.classes.ids_at(indices.numpy()), probabilities.numpy()

    def predict_points(self, points: tf.Tensor, features: tf.Tensor, num_votes: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
        is_finite = tf.reduce_all(tf.math.is_finite(points), axis=1)
        rows, shape = tf.where(is_finite), tf.stack([tf.shape(points, tf.int64)[0], len(self.classes)])

        def answer() -> tf.Tensor:
            whole = whole_shape(tf.gather_nd(points, rows), tf.gather_nd(features, rows))
            with tf.control_dependencies([self._assert_one_category(whole)]):
                whole = tf.identity(whole)
            probabilities = vote_on_shape(whole, self._answer, len(self.classes), self.num_points, num_votes)
            return tf.scatter_nd(rows, probabilities, shape)

        probabilities = tf.cond(tf.size(rows) > 0, answer, lambda: tf.zeros(shape))
        return tf.where(is_finite, tf.argmax(probabilities, axis=1, output_type=tf.int32), -1), probabilities

    def describe_points(self) -> dict[str, Any]:
        return {"unit": "any", "up": self.up}

    def describe_feature(self, name: str) -> dict[str, Any]:
        if name != CATEGORY:
            return super().describe_feature(name)
        return {"name": name, "range": (0, len(self.categories) - 1), "values": self.categories.names}

    def score(self, data: Data, num_votes: int = 1) -> PartScores:
        """Scores every labelled point of the shapes."""
        count, table = len(self.classes), self.categories
        total, sums, counts = np.zeros((count, count), np.int64), np.zeros(len(table)), np.zeros(len(table), np.int64)
        for cloud, category in progress_bar(data, "scoring", "shape"):
            predicted, number = self.classes.indices(self.label(cloud, category, num_votes)), table.number(category)
            confusion = confusion_matrix(self._truth(cloud, category), predicted, count)
            if confusion.any():
                total += confusion
                sums[number] += shape_iou(confusion, table.indices[number])
                counts[number] += 1
        return PartScores(total, self.classes.names, table.names, sums, counts)

    def training_stream(self, data: Data, seed: int = 0) -> SampleStream:
        shapes = self._in_memory(data)
        augment = ShapeAugmentation(
            stretch=self.recipe.augmentation != "original", max_dropped=0.0, normal_column=3 if self.normals else None
        )

        def sample(number: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            rows = self._sample(shapes[shuffled_index(seed, number, len(data))], seed, number)
            return _inputs_and_labels(augment(rows, seed, number))

        sample = tf.autograph.experimental.do_not_convert(sample)
        return SampleStream(len(data), lambda numbers: numbers.map(sample, num_parallel_calls=tf.data.AUTOTUNE))

    def evaluation_samples(self, data: Data) -> tf.data.Dataset:
        shapes = self._in_memory(data)

        @tf.autograph.experimental.do_not_convert
        def sample(number: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return _inputs_and_labels(self._sample(shapes[number], 0, number))

        return tf.data.Dataset.range(len(data)).map(sample)

    def own_config(self) -> dict[str, Any]:
        pairs = zip(self.categories.names, self.categories.indices, strict=True)
        categories = [[name, [self.classes.ids[index] for index in indices]] for name, indices in pairs]
        own = {name: getattr(self, name) for name in ("num_points", "normals", "up")}
        return own | {"categories": categories}

    def _trace(self, num_votes: int) -> Callable:
        return concrete(functools.partial(self.predict_points, num_votes=num_votes), *self._cloud_spec)

    def _category(self, inputs: tf.Tensor) -> tf.Tensor:
        """With one category the column is ignored."""
        return tf.cast(inputs[..., -1], tf.int32) * int(len(self.categories) > 1)

    def _assert_one_category(self, shape: tf.Tensor) -> Any:
        count = len(self.categories)
        is_one = tf.reduce_all(
            shape[:, -1] == tf.cast(tf.clip_by_value(self._category(shape[0]), 0, count - 1), shape.dtype)
        )
        message = f"The last feature, the category, must be one whole number from 0 to {count - 1} for a whole shape."
        return tf.raw_ops.Assert(condition=is_one | (count == 1), data=[message])

    def _answer(self, inputs: tf.Tensor) -> tf.Tensor:
        """Probabilities, within the parts of each sample's category."""
        allowed = tf.gather(self.categories.mask(len(self.classes)), self._category(inputs[:, :1]))
        return tf.nn.softmax(tf.where(allowed, tf.cast(self(inputs, training=False), tf.float32), tf.float32.min))

    def _sample(self, shape: tf.Tensor, seed: int, number: tf.Tensor) -> tf.Tensor:
        return tf.gather(shape, deal(tf.shape(shape)[0], self.num_points, seed_for(seed, number, "draw"))[0])

    def _in_memory(self, data: Data) -> tf.RaggedTensor:
        """Each `whole_shape`, with its class indices as one more column."""
        if not len(data):
            raise InputError("There are no shapes.")
        prepare, shapes = tf.function(whole_shape, self._cloud_spec, autograph=False), []
        for cloud, category in progress_bar(data, "loading", "shape"):
            points, features = self._columns(cloud, category)
            rows = np.isfinite(points).all(axis=1)
            labels = self._truth(cloud, category)[rows, None].astype(np.float32)
            shapes.append(np.hstack([prepare(points[rows], features[rows]), labels]))
        return tf.RaggedTensor.from_row_lengths(np.concatenate(shapes), list(map(len, shapes)))

    def _truth(self, cloud: clouds.PointCloud, category: Category) -> np.ndarray:
        cloud, number = clouds.as_cloud(cloud), self.categories.number(category)
        indices = self.classes.indices(cloud.true_labels)
        if len(foreign := cloud.labels[~np.isin(indices, [-1, *self.categories.indices[number]])]):
            raise InputError(f"{cloud.name} has the label {foreign[0]}, no part of {self.categories.names[number]!r}.")
        return indices

    def _columns(self, shape: Cloud, category: Category) -> tuple[np.ndarray, np.ndarray]:
        names, number = self.features[:-1], self.categories.number(category)
        cloud = to_cloud(shape, names).in_meters()
        if not np.isfinite(cloud.xyz).all(axis=1).any():
            raise InputError(f"{cloud.name} has no point with finite coordinates.")
        return cloud.xyz, np.pad(cloud.features(names), ((0, 0), (0, 1)), constant_values=number)


def _parts_by_category(data: Data) -> dict[str, list[int]]:
    parts: dict[str, set[int]] = {}
    for cloud, category in data:
        if not isinstance(category, str):
            raise InputError("from_shapes takes each shape's category as a name.")
        parts.setdefault(category, set()).update(np.unique(cloud.labels[cloud.labels >= 0]).tolist())
    return {name: sorted(parts[name]) for name in sorted(parts)}


def _inputs_and_labels(rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return rows[:, :-1], tf.cast(rows[:, -1], tf.int32)
