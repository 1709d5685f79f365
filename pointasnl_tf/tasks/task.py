"""What all tasks share: a network, its classes and its recipe, as one Keras model and one file."""

import dataclasses
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from pointasnl_tf import training
from pointasnl_tf.clouds import COLOR, NORMAL, atomic_path
from pointasnl_tf.models.repeatable import RepeatableModel
from pointasnl_tf.ops.form import Form
from pointasnl_tf.pipelines import SampleStream
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.export import export
from pointasnl_tf.tasks.signatures import DEFAULT_COLOR_RANGE
from pointasnl_tf.training.distribution import MultiWorkerModel

FORMAT_VERSION = 1


@dataclasses.dataclass
class Provenance:
    """Where a task's weights come from. It is saved with them."""

    data_set: str | None = None  # A name that `data_prep.load` knows.
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # How that data set was read and split.
    progress: dict[str, Any] = dataclasses.field(default_factory=dict)  # What `training.train` needs to carry on.


class Task(MultiWorkerModel, RepeatableModel):
    """A network with everything that raw data needs around it.

    Calling a task maps a batch from `dataset` to one logit per class. Labels in a batch are class indices, with -1
    for what counts in neither the loss nor the scores.

    A subclass defines `training_stream`, `evaluation_samples`, `score`, `predict_points` and `label`, names its
    input fields in `features`, and adds its own arguments to `get_config`.

    Args:
        network: Maps (batch, points, 3 + channels) to logits. Outputs beyond the number of classes must come first,
            as "unlabelled" does in the release's checkpoints, and are dropped.
        classes: A `ClassTable`, or the class names.
        recipe: A `training.Recipe`, or its name.
        class_weights: The weight of each class in the loss.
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
        self.recipe = training.Recipe.named(recipe) if isinstance(recipe, str) else recipe
        self.class_weights = None if class_weights is None else tuple(map(float, class_weights))
        self.provenance = provenance or Provenance()
        if network.num_classes < len(self.classes):
            raise ValueError(f"The network has {network.num_classes} outputs for {len(self.classes)} classes.")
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

    def describe_points(self) -> dict[str, Any]:
        """What a client must know about the coordinates."""
        return {"unit": "metre, or that of the training files if they stated none", "up": "z"}

    def describe_feature(self, name: str) -> dict[str, Any]:
        """What a client must know about one column of the features."""
        ranges = dict.fromkeys(COLOR, (0, DEFAULT_COLOR_RANGE)) | dict.fromkeys(NORMAL, (-1, 1))
        return {"name": name, "range": ranges.get(name, "as in the training files")}

    def example_points(self) -> np.ndarray:
        """float64 (N, 3) points that `predict_points` accepts, to warm a server up with."""
        return np.random.default_rng(0).random((1024, 3)).round(3)

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        logits = self.network(inputs, training=training)[..., -len(self.classes) :]
        return tf.ensure_shape(logits, logits.shape)  # The graph optimiser cannot infer it, and warns at a softmax.

    def dataset(
        self, data: Sequence, training: bool = False, batch_size: int | None = None, seed: int = 0, start: int = 0
    ) -> tf.data.Dataset:
        """The batches that `fit`, `evaluate` and `predict` take.

        Training batches are endless, and begin at sample number `start`. `fit` knows how many make an epoch.
        """
        batch_size = batch_size or self.recipe.batch_size
        if not training:
            return self.evaluation_samples(data).batch(batch_size).prefetch(2)
        stream = self.training_stream(data, seed)
        batches = stream.batches(batch_size, start)
        batches.origin = _Origin(stream, batch_size, start)
        return batches

    def compile(self, optimizer: Any = "recipe", loss: Any = "recipe", metrics: Any = "recipe", **kwargs: Any) -> None:
        """Keras's `compile`, with the recipe's optimiser, loss and metrics as defaults."""
        if optimizer == "recipe":
            optimizer = self.recipe.make_optimizer()
        if loss == "recipe":
            loss = training.CrossEntropy(self.class_weights, self.recipe.label_smoothing)
        if metrics == "recipe":
            metrics = [training.ConfusionScore(len(self.classes), name) for name in ("accuracy", "mean_iou")]
        super().compile(optimizer=optimizer, loss=loss, metrics=metrics, **kwargs)

    @property
    def schedule(self) -> training.Schedule | None:
        """The schedule that the compiled optimiser follows, if it is one of ours."""
        optimizer: Any = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        return optimizer._learning_rate if isinstance(optimizer._learning_rate, training.Schedule) else None

    def fit(self, x: Any = None, y: Any = None, *, epochs: int = 1, **kwargs: Any) -> keras.callbacks.History:
        """Keras's `fit`, with the schedules set up. Calling it again carries on with new samples."""
        self._assert_compile_called("fit")
        steps_done = int(self.optimizer.iterations.numpy())
        steps = kwargs.get("steps_per_epoch")
        if origin := getattr(x, "origin", None):
            start = origin.start or steps_done * origin.batch_size
            x = training.Workers(self.distribute_strategy).batches(origin.stream, origin.batch_size, start)
            steps = kwargs["steps_per_epoch"] = steps or math.ceil(origin.stream.epoch_size / origin.batch_size)
        elif not steps and isinstance(x, tf.data.Dataset):
            steps = int(x.cardinality())
            if steps == tf.data.INFINITE_CARDINALITY:
                raise ValueError("This dataset is endless: pass steps_per_epoch.")
        if isinstance(self.schedule, training.CosineDecay):
            if not steps or steps < 0:
                raise ValueError("The cosine schedule must know the length of the run: pass steps_per_epoch.")
            self.schedule.steps.assign(max(1, steps_done + steps * (epochs - kwargs.get("initial_epoch", 0))))
        if self.schedule:
            kwargs["callbacks"] = [training.MomentumScheduler(self.schedule), *(kwargs.get("callbacks") or [])]
        return super().fit(x, y, epochs=epochs, **{"shuffle": False} | kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """Keras's `predict`, on batches from `dataset`."""
        if not isinstance(x, tf.data.Dataset) and len(getattr(x, "shape", ())) != 3:
            raise ValueError("predict takes the batches that task.dataset makes. For a raw cloud use task.label.")
        return super().predict(x, *args, **kwargs)

    def save(self, filepath: str | os.PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """Writes one `.keras` file. Whatever happens, the path holds the old file or the whole new one."""
        if not str(filepath).endswith(".keras"):
            raise ValueError(f"{filepath}: the name of a saved task must end in .keras.")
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
            ops: "portable" for stock TF Serving, or "compiled" for a process that loads our op library.
        """
        if format != "tf_saved_model":
            raise ValueError(f"A task exports as tf_saved_model, not as {format}.")
        return export(self, filepath, ops, num_votes)

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "network": keras.saving.serialize_keras_object(self.network),
            "classes": dataclasses.asdict(self.classes),
            "recipe": dataclasses.asdict(self.recipe),
            "class_weights": None if self.class_weights is None else list(self.class_weights),
            "provenance": dataclasses.asdict(self.provenance),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        if (version := config.pop("format_version")) > FORMAT_VERSION:
            raise ValueError(f"The model has format {version}, from a newer pointasnl-tf. Upgrade to open it.")
        config = {name: keras.saving.deserialize_keras_object(value) for name, value in config.items()}
        config["classes"] = ClassTable(**config["classes"])
        config["recipe"] = training.Recipe(**config["recipe"])
        config["provenance"] = Provenance(**config["provenance"])
        return cls(**config)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)


@dataclasses.dataclass(frozen=True)
class _Origin:
    stream: SampleStream
    batch_size: int
    start: int
