"""What all tasks share: a network, its classes and its recipe, as one Keras model and one file."""

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from pointasnl_tf import training
from pointasnl_tf.choices import Form
from pointasnl_tf.clouds import COLOR, NORMAL, atomic_path
from pointasnl_tf.errors import InputError
from pointasnl_tf.internals import MultiWorkerModel, rate_or_schedule
from pointasnl_tf.layers.unit import fix_statistics
from pointasnl_tf.models.repeatable import RepeatableModel
from pointasnl_tf.ops.form import is_compiled
from pointasnl_tf.pipelines import SampleStream
from pointasnl_tf.tasks import fitting
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.export import export
from pointasnl_tf.tasks.provenance import Provenance
from pointasnl_tf.tasks.signatures import DEFAULT_COLOR_RANGE
from pointasnl_tf.training import CrossEntropy
from pointasnl_tf.training.run import check_batch_size

FORMAT_VERSION = 2  # Format 1 lacks the fields of a recipe that its name picked, and names its unit.

_PROBABILITY_LOSSES = ("sparse_categorical_crossentropy", keras.losses.sparse_categorical_crossentropy)


class Task(MultiWorkerModel, RepeatableModel):
    """A network with everything that raw data needs around it.

    Calling a task maps a batch from `dataset` to one logit per class. Labels in a batch are class indices, with -1
    for what counts in neither the loss nor the scores, and -2 - s for set s of `classes.sets`.

    A subclass defines `training_stream`, `evaluation_samples`, `score`, `predict_points` and `label`, names its
    input fields in `features`, and gives its own arguments in `own_config`.

    Args:
        network: Maps (batch, points, 3 + channels) to logits. Outputs beyond the number of classes must come first,
            as "unlabelled" does in the original code's checkpoints, and are dropped.
        classes: A `ClassTable`, or the class names.
        recipe: A `training.Recipe`, or its name.
        class_weights: The weight of each class in the loss.
        provenance: What is known of the training data.
    """

    monitor: ClassVar[str] = "mean_iou"  # The score that picks the best model.
    train_function: Any

    def __init__(
        self,
        network: keras.Model,
        classes: ClassTable | Sequence[str],
        recipe: training.Recipe | str = "release",
        class_weights: Sequence[float] | None = None,
        provenance: Provenance | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.network = network
        self.classes = classes if isinstance(classes, ClassTable) else ClassTable(classes)
        self.recipe = training.Recipe.of(recipe)
        self.class_weights = None if class_weights is None else tuple(map(float, class_weights))
        self.provenance = provenance or Provenance()
        if network.num_classes < len(self.classes):
            raise InputError(f"The network has {network.num_classes} outputs for {len(self.classes)} classes.")
        fix_statistics(network, self.recipe.fixed_statistics)
        self._traces = functools.lru_cache(8)(lambda trace, settings, *arguments: trace(*arguments))
        self.built = True

    def training_stream(self, data: Sequence, seed: int = 0) -> SampleStream:
        """The augmented training samples of `data`."""
        raise NotImplementedError

    def evaluation_samples(self, data: Sequence) -> tf.data.Dataset:
        """One pass over `data` without augmentation, as unbatched (inputs, labels)."""
        raise NotImplementedError

    def score(self, data: Sequence) -> training.Scores:
        """Labels whole clouds as `label` does, and scores the result."""
        raise NotImplementedError

    def predict_points(self, points: tf.Tensor, features: tf.Tensor, num_votes: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
        """All that `label` and an export do with one raw cloud, in TensorFlow.

        Args:
            points: float64 (N, 3), in metres. N may be 0, and rows may be NaN.
            features: float32 (N, C), as `PointCloud.features(self.features)` gives them.

        Returns:
            Class indices, -1 where there is no answer, and probabilities with one more axis.
        """
        raise NotImplementedError

    def own_config(self) -> dict[str, Any]:
        """The subclass's arguments, as plain values."""
        return {}

    def traced(self, trace: Callable, *arguments: Any) -> Any:
        """`trace(*arguments)`, which is kept until a setting of the task or the form of the ops changes."""
        settings = (repr(self.own_config()), self.classes, is_compiled(tf.constant(0.0)), self.network.compute_dtype)
        return self._traces(trace, settings, *arguments)

    def describe_points(self) -> dict[str, Any]:
        """What a client must know about the coordinates."""
        return {"unit": "metre" if self.provenance.unit else "that of the training files, which stated none", "up": "z"}

    def describe_feature(self, name: str) -> dict[str, Any]:
        """What a client must know about one column of the features."""
        ranges = dict.fromkeys(COLOR, (0, DEFAULT_COLOR_RANGE)) | dict.fromkeys(NORMAL, (-1, 1))
        return {"name": name, "range": ranges.get(name, "as in the training files")}

    def example_points(self) -> np.ndarray:
        """float64 (N, 3) points that `predict_points` accepts, to warm a server up with."""
        return np.random.default_rng(0).random((1024, 3)).round(3)

    def call(self, inputs: tf.Tensor, training: bool = False, embeddings: bool = False) -> tf.Tensor:
        if embeddings:
            return self.network(inputs, training=training, embeddings=True)
        logits = self.network(inputs, training=training)
        if logits.shape[-1] != len(self.classes):
            logits = logits[..., -len(self.classes) :]
        return tf.ensure_shape(logits, logits.shape)  # The graph optimiser cannot infer it, and warns at a softmax.

    def dataset(
        self, data: Sequence, training: bool = False, batch_size: int | None = None, seed: int = 0, start: int = 0
    ) -> tf.data.Dataset:
        """The (inputs, labels) batches that `fit`, `evaluate` and `predict` take.

        Inputs are float32 (batch, points, 3 + channels). Labels are class indices, one for each point or shape.

        Args:
            data: The task's labelled data.
            training: Whether batches are augmented and endless. `fit` knows how many make an epoch.
            batch_size: By default, the recipe's.
            seed: Decides the order and augmentation of training samples.
            start: The number of the first training sample.
        """
        batch_size = batch_size or self.recipe.batch_size
        if not training:
            return self.evaluation_samples(data).batch(batch_size).prefetch(2)
        stream = self.training_stream(data, seed)
        batches = stream.batches(batch_size, start)
        batches.origin = fitting.Origin(stream, batch_size, start)
        return batches

    def compile(self, optimizer: Any = "recipe", loss: Any = "recipe", metrics: Any = "recipe", **kwargs: Any) -> None:
        """Keras's `compile`, with the recipe's optimiser, loss and metrics as defaults."""
        if optimizer == "recipe":
            optimizer = self.recipe.make_optimizer()
        if loss == "recipe":
            sets = [np.flatnonzero(row).tolist() for row in self.classes.allowed]
            loss = training.CrossEntropy(self.class_weights, self.recipe.label_smoothing, label_sets=sets)
        if metrics == "recipe":
            metrics = [training.ConfusionScore(len(self.classes), name) for name in ("accuracy", "mean_iou")]
        if loss in _PROBABILITY_LOSSES or (
            isinstance(loss, keras.losses.Loss) and loss.get_config().get("from_logits") is False
        ):
            raise InputError("A task gives logits: use keras.losses.SparseCategoricalCrossentropy(from_logits=True).")
        self._has_stock_metrics = not all(
            isinstance(each, training.ConfusionScore) for each in tf.nest.flatten(metrics or [])
        )
        super().compile(optimizer=optimizer, loss=loss, metrics=metrics, **kwargs)

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> tf.Tensor:
        if not isinstance(self.loss, CrossEntropy) and len(y.shape) < len(y_pred.shape):
            y, sample_weight = fitting.without_unlabeled(y, sample_weight)
        return super().compute_loss(x, y, y_pred, sample_weight, training)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Any]:
        if self._has_stock_metrics and len(y.shape) < len(y_pred.shape):
            weights = fitting.without_unlabeled(y, sample_weight)[1]
            y, y_pred, sample_weight = (tf.boolean_mask(each, y >= 0) for each in (y, y_pred, weights))
        return super().compute_metrics(x, y, y_pred, sample_weight)

    @property
    def schedule(self) -> training.Schedule | None:
        """The schedule that the compiled optimiser follows, if it is one of ours."""
        schedule = rate_or_schedule(self.optimizer)
        return schedule if isinstance(schedule, training.Schedule) else None

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        *,
        epochs: int = 1,
        class_weight: Mapping[int | str, float] | None = None,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """Keras's `fit`, with the schedules set up.

        Calling it again goes on with new samples, and runs a cosine schedule anew unless `initial_epoch` continues it.

        Args:
            x: Batches from `dataset`, or the data that `dataset` takes. So may `validation_data` be.
            class_weight: A factor on the loss of each class, by its name or by its index, which batches hold as labels.
        """
        if not self.compiled:
            raise InputError("Call `compile()` before `fit()`.")
        if fitting.is_raw_data(x):
            x = self.dataset(x, training=True, batch_size=kwargs.pop("batch_size", None))
        if fitting.is_raw_data(kwargs.get("validation_data")):
            kwargs["validation_data"] = self.dataset(kwargs["validation_data"])
        weigh = fitting.class_weigher(class_weight, self.classes) if class_weight else None
        steps_done, steps = int(self.optimizer.iterations.numpy()), kwargs.get("steps_per_epoch")
        if origin := getattr(x, "origin", None):
            check_batch_size(self, origin.batch_size)
            stream = origin.stream.map(weigh) if weigh else origin.stream
            start = origin.start or steps_done * origin.batch_size
            x = training.Workers(self.distribute_strategy).batches(stream, origin.batch_size, start)
            steps = kwargs["steps_per_epoch"] = steps or math.ceil(stream.epoch_size / origin.batch_size)
        elif isinstance(x, tf.data.Dataset):
            x, steps = x.map(weigh) if weigh else x, steps or int(x.cardinality())
            if steps == tf.data.INFINITE_CARDINALITY:
                raise InputError("This dataset is endless: pass steps_per_epoch.")
        elif y is not None:
            steps = steps or math.ceil(
                len(y) * (1 - kwargs.get("validation_split", 0)) / (kwargs.get("batch_size") or 32)
            )
            if weigh:
                kwargs["sample_weight"] = weigh(x, y)[2].numpy()
        elif weigh:
            raise InputError("class_weight needs arrays or a tf.data.Dataset.")
        if self.schedule:
            callbacks = kwargs.get("callbacks") or []
            span = range(kwargs.get("initial_epoch", 0), epochs)
            fitting.fit_schedule(self.schedule, callbacks, steps_done, steps, span)
            kwargs["callbacks"] = [training.MomentumScheduler(self.schedule), *callbacks]
        return super().fit(x, y, epochs=epochs, **{"shuffle": False} | kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """Keras's `predict`, on batches from `dataset`."""
        if not isinstance(x, tf.data.Dataset) and len(getattr(x, "shape", ())) != 3:
            raise InputError("predict takes the batches that task.dataset makes. For a raw cloud use task.label.")
        return super().predict(x, *args, **kwargs)

    def save(self, filepath: str | os.PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """Writes one `.keras` file. Whatever happens, the path holds the old file or the whole new one."""
        if not str(filepath).endswith(".keras"):
            raise InputError(f"{filepath}: the name of a saved task must end in .keras.")
        if not overwrite and os.path.lexists(filepath):
            raise FileExistsError(f"{filepath} exists already.")
        with atomic_path(filepath) as temporary:
            super().save(temporary, **kwargs)

    def export(
        self, filepath: str | os.PathLike, format: str = "tf_saved_model", ops: Form = "portable", num_votes: int = 1
    ) -> Path:
        """Writes a SavedModel that labels raw points, and returns its folder.

        Args:
            filepath: A new version's folder, as in `serving/rooms/1`, or the model's, which gets the next number.
            format: Only "tf_saved_model".
            ops: "portable" for stock TF Serving, or "compiled" for a process that loads our op library.
            num_votes: As for `label`.
        """
        if format != "tf_saved_model":
            raise InputError(f"A task exports as tf_saved_model, not as {format}.")
        return export(self, filepath, ops, num_votes)

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "network": keras.saving.serialize_keras_object(self.network),
            "classes": dataclasses.asdict(self.classes),
            "recipe": dataclasses.asdict(self.recipe),
            "class_weights": None if self.class_weights is None else list(self.class_weights),
            "provenance": self.provenance.to_config(),
            **self.own_config(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        if (version := config.pop("format_version")) > FORMAT_VERSION:
            raise InputError(f"The model has format {version}, from a newer pointasnl-tf. Upgrade to open it.")
        config = {name: keras.saving.deserialize_keras_object(value) for name, value in config.items()}
        config["classes"] = ClassTable(**config["classes"])
        config["recipe"] = training.Recipe.named(**config["recipe"])
        config["provenance"] = Provenance.from_config(config["provenance"])
        return cls(**config)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)


def concrete(function: Callable, *specs: Any) -> tf.types.experimental.ConcreteFunction:
    return tf.function(lambda *arguments: function(*arguments), autograph=False).get_concrete_function(*specs)
