"""One class for a whole shape."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from pointasnl_tf import clouds, models
from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines import SampleStream, shuffled_index
from pointasnl_tf.pipelines.augmentation import rotation as rotation_matrix
from pointasnl_tf.pipelines.shapes import ShapeAugmentation, fit_shape, vote_view, with_noise
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.pretrained import MakeNetwork, Pretrained, new_network
from pointasnl_tf.tasks.task import Task, concrete
from pointasnl_tf.training import Recipe, Scores, confusion_matrix, progress_bar

Shape = clouds.PointCloud | np.ndarray


@keras.saving.register_keras_serializable("pointasnl_tf")
class ShapeClassifier(Task):
    """Classifies shapes of any size, place, scale and number of points.

    A shape is a `PointCloud`, a mesh, or an array with the columns x, y, z and `features`. Labelled data is a sequence
    of (shape, class id).

    Args:
        network: As for `Task`.
        classes: A `ClassTable`, or the class names.
        recipe: A `training.Recipe`, or its name.
        num_points: How many of a shape's points the network sees.
        features: The fields that it takes beside the positions, such as `clouds.NORMAL`.
        up: The axis that points up in the training data, "y" or "z".
        rotation: Whether to train on shapes that are turned about that axis and tilted.
        uniform: Whether to choose the points by farthest point sampling.

    Example:
        ```python
        shapes = [(np.random.rand(500, 3) * (1, 1, 1 + 3 * (i % 2)), i % 2) for i in range(32)]
        task = pa.tasks.ShapeClassifier.from_shapes(shapes, ["cube", "column"], num_points=128, recipe="modern")
        task.compile()
        task.fit(task.dataset(shapes, training=True), epochs=5)
        class_id = task.label(np.random.rand(500, 3))
        ```
    """

    monitor = "accuracy"

    def __init__(
        self,
        network: keras.Model,
        classes: ClassTable | Sequence[str],
        recipe: Recipe | str = "release",
        num_points: int = 1024,
        features: Sequence[str] = (),
        up: str = "z",
        rotation: bool = False,
        uniform: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, classes, recipe, **kwargs)
        if network.feature_channels != len(features):
            raise InputError(f"The network takes {network.feature_channels} features, not {list(features)}.")
        if num_points < 1:
            raise InputError(f"num_points must be at least 1, not {num_points}.")
        _axis(up)
        self.num_points = num_points
        self.features = tuple(features)
        self.up = up
        self.rotation = rotation
        self.uniform = uniform

    @classmethod
    def from_shapes(
        cls,
        data: Sequence[tuple[Shape, int]],
        classes: ClassTable | Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        *,
        num_points: int = 1024,
        up: str | None = None,
        rotation: bool = False,
        uniform: bool = False,
        class_weights: Sequence[float] | None = None,
        make_network: MakeNetwork | None = None,
        pretrained: Pretrained | None = None,
        recipe: Recipe | str = "release",
    ) -> Self:
        """A new classifier for labelled shapes.

            task = ShapeClassifier.from_shapes([(chair, 0), (table, 1)], ["chair", "table"], recipe="modern")

        Args:
            data: (shape, class id) pairs.
            classes: A `ClassTable`, or the names of the ids 0, 1, ... By default every id that occurs.
            features: The fields to learn from. By default normals, if all shapes have them or are meshes.
            num_points: How many of a shape's points the network sees.
            up: The axis that points up, "y" or "z". By default that of a benchmark's data, or "z".
            rotation: Train on shapes turned about that axis and tilted.
            uniform: Choose the points by farthest point sampling.
            class_weights: Of each class in the loss. By default all weigh alike.
            make_network: Takes the numbers of classes and of feature channels. By default PointASNL's classifier.
            pretrained: From `load_pretrained`. Its architecture and features are then the defaults.
            recipe: A `training.Recipe`, or its name.
        """
        if not len(data):
            raise InputError("There are no shapes to learn from.")
        recipe, classes = Recipe.of(recipe), classes or getattr(data, "classes", None)
        if classes is None:
            ids = sorted({int(label) for _, label in data})
            classes = ClassTable(map(str, ids), ids)
        classes = classes if isinstance(classes, ClassTable) else ClassTable(classes)
        if features is None:
            wanted = getattr(pretrained.task, "features", clouds.NORMAL) if pretrained else clouds.NORMAL
            features = wanted if all(_has_fields(shape, wanted) for shape, _ in data) else ()
        if make_network is None:
            make_network = functools.partial(models.PointASNLClassifier, **classifier_options(recipe))
            if pretrained and not pretrained.labels_points:
                make_network = pretrained.network_for
        features, up = clouds.expand_names(features), up or str(getattr(data, "up", "z"))
        network = new_network(classes, len(features), make_network, pretrained)
        return cls(network, classes, recipe, num_points, features, up, rotation, uniform, class_weights=class_weights)

    def preprocess(self, points: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
        """One raw shape, float64 (N, 3) and float32 (N, C), as the network's input (num_points, 3 + C)."""
        return fit_shape(points, features, self.num_points, self.uniform)

    def classify(self, inputs: tf.Tensor, num_votes: int = 1) -> tf.Tensor:
        """The class probabilities of a batch of preprocessed shapes, as the mean of `num_votes` views."""

        def vote(number: int | tf.Tensor) -> tf.Tensor:
            return tf.nn.softmax(tf.cast(self(vote_view(inputs, number), training=False), tf.float32))

        if num_votes == 1:
            return vote(0)
        votes = tf.map_fn(vote, tf.range(num_votes), fn_output_signature=tf.float32, parallel_iterations=1)
        return tf.reduce_mean(votes, axis=0)

    def predict_points(self, points: tf.Tensor, features: tf.Tensor, num_votes: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
        def answer() -> tuple[tf.Tensor, tf.Tensor]:
            probabilities = self.classify(self.preprocess(points, features)[None], num_votes)[0]
            return tf.argmax(probabilities, output_type=tf.int32), probabilities

        has_points = tf.reduce_any(tf.reduce_all(tf.math.is_finite(points), axis=1))
        return tf.cond(has_points, answer, lambda: (tf.constant(-1), tf.zeros(len(self.classes))))

    def describe_points(self) -> dict[str, Any]:
        return {"unit": "any", "up": self.up}

    def label(self, shape: Shape, num_votes: int = 1, up: str | None = None) -> int:
        """The class id of one shape.

        Args:
            shape: A cloud, a mesh or an array.
            num_votes: How many views, which differ in scale and order, are averaged.
            up: The shape's upward axis, if it is not that of the training data.
        """
        return self.classes.ids[self.probabilities([shape], num_votes, up)[0].argmax()]

    def probabilities(self, shapes: Iterable[Shape], num_votes: int = 1, up: str | None = None) -> np.ndarray:
        """The (shapes, classes) probabilities of several shapes.

        Args:
            shapes: Clouds, meshes or arrays.
            num_votes: As for `label`.
            up: As for `label`.
        """
        return self._vote((self._input(shape, up) for shape in shapes), num_votes)

    def score(self, data: Sequence[tuple[Shape, int]], num_votes: int = 1, noise: int = 0) -> Scores:
        """Scores labelled shapes.

        Args:
            data: (shape, class id) pairs.
            num_votes: As for `label`.
            noise: How many of each shape's points are first moved to random places.
        """
        if not 0 <= noise <= self.num_points:
            raise InputError(f"noise must be a number of points from 0 to {self.num_points}, not {noise}.")
        ids = np.empty(len(data), np.int64)

        def read(number: int) -> tf.Tensor:
            shape, ids[number] = data[number]
            return with_noise(self._input(shape), noise, number) if noise else self._input(shape)

        predicted = self._vote(map(read, progress_bar(range(len(data)), "scoring", "shape")), num_votes).argmax(axis=1)
        return Scores(confusion_matrix(self.classes.indices(ids), predicted, len(self.classes)), self.classes.names)

    def training_stream(self, data: Sequence[tuple[Shape, int]], seed: int = 0) -> SampleStream:
        inputs, labels = self._in_memory(data)
        is_original = self.recipe.augmentation == "original"
        drops_points = is_original if self.recipe.drop_points is None else self.recipe.drop_points
        augment = ShapeAugmentation(
            turn_axis=_axis(self.up) if self.rotation else None,
            stretch=not is_original,
            max_dropped=0.875 if drops_points else 0.0,
            normal_column=self._normal_column,
            mirror=self.recipe.mirror,
        )

        def sample(number: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            index = shuffled_index(seed, number, len(data))
            return augment(inputs[index], seed, number), labels[index]

        return SampleStream(len(data), functools.partial(_map, sample))

    def evaluation_samples(self, data: Sequence[tuple[Shape, int]]) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensor_slices(self._in_memory(data))

    def own_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("num_points", "up", "rotation", "uniform")}
        return own | {"features": list(self.features)}

    @property
    def _normal_column(self) -> int | None:
        found = (start for start in range(len(self.features)) if self.features[start : start + 3] == clouds.NORMAL)
        return next((3 + start for start in found), None)

    def _in_memory(self, data: Sequence[tuple[Shape, int]]) -> tuple[tf.Tensor, tf.Tensor]:
        inputs = np.empty((len(data), self.num_points, 3 + len(self.features)), np.float32)
        ids = np.empty(len(data), np.int64)
        for number, (shape, label) in enumerate(progress_bar(data, "loading", "shape")):
            inputs[number], ids[number] = self._input(shape), label
        return tf.constant(inputs), tf.constant(self.classes.indices(ids))

    def _input(self, shape: Shape, up: str | None = None) -> tf.Tensor:
        points, features = self._columns(shape)
        if up not in (None, self.up):
            turn = np.rint(rotation_matrix(np.pi / 2 * (_axis(self.up) - _axis(up)), axis=0))
            points = points @ turn
            if column := self._normal_column:
                features[:, column - 3 : column] = features[:, column - 3 : column] @ turn
        return self.traced(self._trace_preprocess)(tf.constant(points), tf.constant(features))

    def _columns(self, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(shape, np.ndarray | tf.Tensor):
            name, rows, width = "the array", np.asarray(shape), 3 + len(self.features)
            if rows.ndim != 2 or rows.shape[1] < width or (self.features and rows.shape[1] > width):
                wanted = ", ".join(("x", "y", "z", *self.features))
                raise InputError(f"A shape needs the columns {wanted}, but the array has shape {rows.shape}.")
            points, features = rows[:, :3].astype(np.float64), rows[:, 3:width].astype(np.float32)
        else:
            cloud = clouds.as_cloud(shape).in_meters()
            if _is_mesh(cloud):  # Its vertices crowd where it has detail.
                cloud = clouds.sample_surface(cloud, self.num_points * (8 if self.uniform else 1))
            name, points, features = cloud.name, cloud.xyz, cloud.features(self.features)
        if not np.isfinite(points).all(axis=1).any():
            raise InputError(f"{name} has no point with finite coordinates.")
        return points, features

    def _vote(self, inputs: Iterable[tf.Tensor], num_votes: int) -> np.ndarray:
        if num_votes < 1:
            raise InputError(f"num_votes must be at least 1, not {num_votes}.")
        inputs, results = iter(inputs), [np.empty((0, len(self.classes)), np.float32)]
        while batch := list(itertools.islice(inputs, self.recipe.batch_size)):
            results.append(self.traced(self._trace_classify, num_votes)(tf.stack(batch)).numpy())
        return np.concatenate(results)

    def _trace_preprocess(self) -> Callable:
        return concrete(
            self.preprocess, tf.TensorSpec([None, 3], tf.float64), tf.TensorSpec([None, len(self.features)])
        )

    def _trace_classify(self, num_votes: int) -> Callable:
        batch = tf.TensorSpec([None, self.num_points, 3 + len(self.features)])
        return concrete(functools.partial(self.classify, num_votes=num_votes), batch)


def classifier_options(recipe: Recipe) -> dict[str, Any]:
    """The arguments of the classifier's network that belong to the recipe."""
    return {"dropout_rate": recipe.classifier_dropout, "l2": recipe.classifier_l2}


def _map(function: Callable, numbers: tf.data.Dataset) -> tf.data.Dataset:
    return numbers.map(tf.autograph.experimental.do_not_convert(function), num_parallel_calls=tf.data.AUTOTUNE)


def _axis(up: str) -> int:
    if up not in ("y", "z"):
        raise InputError(f"up must be 'y' or 'z', not {up!r}.")
    return "xyz".index(up)


def _is_mesh(cloud: clouds.PointCloud) -> bool:
    return cloud.faces is not None and len(cloud.faces) > 0


def _has_fields(shape: Shape, names: Sequence[str]) -> bool:
    if isinstance(shape, np.ndarray):
        return shape.shape[-1] == 3 + len(names)
    cloud = clouds.as_cloud(shape)
    return all(name in cloud or (name in clouds.NORMAL and _is_mesh(cloud)) for name in names)
