"""One class for each point of a scene."""

import dataclasses
import functools
import logging
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import keras
import numpy as np
import tensorflow as tf

from pointasnl_tf import clouds, models, training
from pointasnl_tf.choices import VOTING, Voting
from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines import Cropping, Encoding, SampleStream, scene_samples
from pointasnl_tf.pipelines.cropping import cropping_from_config, cropping_to_config
from pointasnl_tf.pipelines.one_pass import TileLabeler
from pointasnl_tf.pipelines.scene import NOISE_ROW, Scene
from pointasnl_tf.pipelines.scene_augmentation import SceneAugmentation
from pointasnl_tf.pipelines.terrain import SEED_SIDE
from pointasnl_tf.pipelines.voting import Answers, Voter
from pointasnl_tf.tasks.blocks import Reach
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.labeling import Labeling, report
from pointasnl_tf.tasks.pretrained import MakeNetwork, Pretrained, load_pretrained, new_network
from pointasnl_tf.tasks.provenance import Provenance
from pointasnl_tf.tasks.raw_input import Cloud
from pointasnl_tf.tasks.scene_checks import noise_rows
from pointasnl_tf.tasks.scene_labeler import SceneLabeler
from pointasnl_tf.tasks.scene_layout import SceneLayout
from pointasnl_tf.tasks.setup.adaptation import ADAPTING_CROP, NEW_CLASS_RATE, REPLAY_PERIOD, Adaptation, is_adapting
from pointasnl_tf.tasks.setup.classes import class_counts, class_table, describe_classes
from pointasnl_tf.tasks.setup.scale import crop_reach
from pointasnl_tf.tasks.setup.survey import Surveyed, common_label_field
from pointasnl_tf.tasks.setup.view import DataSample, log_view
from pointasnl_tf.tasks.task import Task, concrete
from pointasnl_tf.training import Recipe, Scores, progress_bar

logger = logging.getLogger(__name__)


@keras.saving.register_keras_serializable("pointasnl_tf")
class SceneSegmenter(Task):
    """Labels every point of a room, a LiDAR sweep or a survey tile, of any size.

    A cloud is a `PointCloud`, a file's path, or an array with the columns x, y, z and `features`. Labelled data is a
    sequence of clouds. Where a cloud has a field `context_only`, the rows that it marks get no answer.

    Args:
        network: As for `Task`.
        classes: A `ClassTable`, or the class names.
        cropping: `pipelines.GridCrops` or `pipelines.Blocks`.
        encoding: The features and the frame that the network sees.
        recipe: A `training.Recipe`, or its name.
        voting: How a point's answers are pooled: "mean", "majority" or "most_confident".

    Attributes:
        scratch_dir: Where `dataset` lays out its scenes, by default the system's temporary folder. It is not saved.
        replayed: Labelled clouds that give one training crop in four, so that fine-tuning does not forget them.
            They are not saved either.

    Example:
        ```python
        task = pa.tasks.SceneSegmenter.from_clouds(["a.laz", "b.laz"])
        task.compile()
        task.fit(task.dataset(["a.laz", "b.laz"], training=True), epochs=20)
        labels = task.label("new.laz")
        ```
    """

    def __init__(
        self,
        network: keras.Model,
        classes: ClassTable | Sequence[str],
        cropping: Cropping | dict[str, Any],
        encoding: Encoding | dict[str, Any],
        recipe: Recipe | str = "release",
        voting: str = "mean",
        **kwargs: Any,
    ) -> None:
        super().__init__(network, classes, recipe, **kwargs)
        encoding = Encoding.from_config(encoding) if isinstance(encoding, dict) else encoding
        if network.feature_channels != encoding.channels:
            raise InputError(f"The network takes {network.feature_channels} feature channels, not {encoding.channels}.")
        self.cropping = cropping_from_config(cropping) if isinstance(cropping, dict) else cropping
        self.encoding = encoding
        self.voting = voting
        self.replayed: Sequence[Cloud] = ()
        self.scratch_dir: str | os.PathLike | None = None

    @classmethod
    def from_clouds(
        cls,
        data: Sequence[Cloud],
        *,
        classes: ClassTable | None = None,
        ignore_labels: Collection[int] | None = None,
        label_map: Mapping[int, int] | None = None,
        label_sets: Mapping[int, Collection[int]] | None = None,
        class_names: Sequence[str] | Mapping[int, str] | None = None,
        class_weights: Sequence[float] | Literal["auto"] | None = "auto",
        cropping: Cropping | None = None,
        cell_size: float | None = None,
        num_points: int | None = None,
        encoding: Encoding | None = None,
        features: Sequence[str] | None = None,
        make_network: MakeNetwork | None = None,
        pretrained: Pretrained | Task | str | None = None,
        recipe: Recipe | str | None = None,
        voting: Voting = "mean",
    ) -> Self:
        """A new segmenter for labelled clouds. It logs what it chooses for each setting that is left open.

            task = SceneSegmenter.from_clouds(["a.laz", "b.laz"], ignore_labels=[0, 7], features=["intensity"])

        Args:
            data: Clouds or their files.
            classes: By default every id that occurs, as the next four arguments shape them.
            ignore_labels: Ids that count as unlabelled, by default 0 in LAS. Negative ids always do.
            label_map: {id: the id that it is merged into}.
            label_sets: {id: the ids of the classes that it allows}, for labels such as "anything but ground".
            class_names: One for each class in order of id, or {id: name}.
            class_weights: Of each class in the loss. By default rare classes weigh more; None weighs all alike.
            cropping: By default crops of a grid, with the next two arguments.
            cell_size: The side of a cell in metres, by default the coarsest that keeps the labels sharp.
            num_points: The cells in a crop.
            encoding: By default `features`, standardised, and the heights above the ground.
            features: Field names, in which "rgb" stands for three. By default, what a sensor measures.
            make_network: Takes the numbers of classes and of feature channels. By default `models.PyramidSegmenter`.
            pretrained: What `load_pretrained` takes or gives. Its architecture and features are then the defaults.
                The ready-made model also keeps its cell size, and its classes beside yours.
            recipe: A `training.Recipe`, or its name. By default `quick`, or `adapt` for the ready-made model.
            voting: How a point's answers are pooled.
        """
        classes, reading = classes or getattr(data, "classes", None), getattr(data, "options", {})
        data = Surveyed.of(data)
        provenance = Provenance(unit=data.unit, found_label_field=common_label_field(data.surveys))
        provenance.seen = [each.checksum for each in data.surveys]
        provenance.keep_reading_options(reading)
        classes = classes or class_table(data.surveys, ignore_labels, label_map, class_names, label_sets)
        pretrained = None if pretrained is None else load_pretrained(pretrained)
        adaptation = None
        if is_adapting(pretrained, cropping, cell_size, encoding, features):
            known: Any = pretrained and pretrained.task
            adaptation = Adaptation.of(known, data, classes)
            classes, encoding = adaptation.classes, known.encoding
            cropping = dataclasses.replace(known.cropping, num_points=num_points or ADAPTING_CROP)
            provenance.spacing, provenance.spacing_range = adaptation.spacing, known.provenance.spacing_range
            provenance.proportions, provenance.replayed_ids = known.provenance.proportions, adaptation.replayed_ids
        counts = class_counts(data.surveys, classes).sum(axis=0)
        if not counts.any():
            raise InputError(f"No training point has any of the class ids {', '.join(map(str, classes.ids))}.")
        weights = training.class_weights(counts) if isinstance(class_weights, str) else class_weights
        if adaptation and isinstance(class_weights, str):
            weights = adaptation.class_weights(counts)
        logger.info("%s", describe_classes(data.surveys, classes, weights))
        if cropping is None or encoding is None:
            sample = DataSample(data, classes)
            cropping = cropping or sample.cropping(cell_size, num_points)
            encoding = encoding or sample.encoding(cropping, features, pretrained)
            provenance.spacing, provenance.proportions = sample.spacing, sample.proportions
        log_view(cropping, encoding, provenance.spacing)
        if make_network is None:
            make_network = models.PyramidSegmenter
            if pretrained and pretrained.labels_points:
                make_network = pretrained.network_for
        network = new_network(
            classes, encoding.channels, make_network, pretrained, adaptation.origins if adaptation else None
        )
        recipe = recipe or default_recipe(pretrained if adaptation else None, classes)
        return cls(network, classes, cropping, encoding, recipe, voting, class_weights=weights, provenance=provenance)

    @property
    def voting(self) -> str:
        return self._voting

    @voting.setter
    def voting(self, voting: str) -> None:
        if voting not in VOTING:
            raise InputError(f"voting is one of {', '.join(VOTING)}, not {voting!r}.")
        self._voting = voting

    @property
    def features(self) -> tuple[str, ...]:
        """The fields that the network takes."""
        return tuple(self.encoding.names)

    @property
    def tile_margin(self) -> float | None:
        """The context around a tile in metres, if scenes are labelled in one pass. Otherwise crops cover them."""
        reach = getattr(self.network, "reach", None)
        sees_the_crop = self.encoding.height or self.encoding.frame in ("floor", "unit_ball")
        return reach / self.encoding.scale if reach and self.cropping.subsample and not sees_the_crop else None

    @property
    def layout(self) -> SceneLayout:
        return SceneLayout(self.classes, self.cropping, self.encoding, self.provenance, bool(self.tile_margin))

    @property
    def reach(self) -> Reach:
        """What a point's label depends on. Beyond a tile's margin, only the ground does."""
        encoding, near = self.encoding, self.tile_margin or crop_reach(self.cropping, self.provenance.spacing or 0.0)
        whole = max(near, encoding.reach)
        dense = max(near, encoding.gain_reach) if self.tile_margin and not encoding.local_heights else whole
        return Reach(dense, whole, SEED_SIDE * encoding.cell, self.cropping.cell_size / 2)

    def with_features(self, cloud: Cloud) -> clouds.PointCloud:
        """The cloud, with 0 for each optional feature that it lacks. An array may lack all of them."""
        return self.layout.with_features(cloud)

    def label(self, cloud: Cloud, num_votes: int = 1, context: Sequence[Cloud] = ()) -> np.ndarray:
        """One class id for each point, in order.

        A row that is not finite or lies alone under the ground gets `classes.unlabeled_id`, and a point that a LAS file
        classes as noise keeps that class, unless the model has a class for them.

        Args:
            cloud: A cloud, a path or an array.
            num_votes: How many times the scene is labelled, each time turned or cropped differently.
            context: Clouds in the same coordinates, such as adjoining tiles, which the network sees as well.
        """
        return self.labeling(cloud, num_votes, context).ids

    def labeling(
        self, cloud: Cloud, num_votes: int = 1, context: Sequence[Cloud] = (), probabilities: bool = False
    ) -> Labeling:
        """Like `label`, but gives a `Labeling`, which also holds each answer's confidence.

        Args:
            cloud: A cloud, a path or an array.
            num_votes: As for `label`.
            context: As for `label`.
            probabilities: Whether to keep each class's probability, which takes memory.
        """
        if num_votes < 1:
            raise InputError(f"num_votes must be at least 1, not {num_votes}.")
        raw, (lay_out, vote) = self.with_features(cloud), self.traced(self._trace)
        labeler = SceneLabeler(self.layout, self.reach, lay_out, vote, num_votes)
        run = labeler.prepare(raw, list(map(self.with_features, context)))
        indices, confidence, table = run(probabilities)
        later = (lambda: table) if probabilities else (lambda: run(True)[2])
        noise = np.flatnonzero(noise_rows(raw, self.classes))
        return Labeling(
            self.classes, indices, confidence, later, noise, raw["classification"][noise] if len(noise) else 0
        )

    def predict_points(self, points: tf.Tensor, features: tf.Tensor, num_votes: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
        answers = self._vote(*self.layout.scene(points, features), num_votes, with_probabilities=True)
        return answers.indices, tf.ensure_shape(answers.probabilities, [None, len(self.classes)])

    def describe_points(self) -> dict[str, Any]:
        origin = "the sensor" if self.encoding.frame == "sensor" else "any"
        return super().describe_points() | {"origin": origin, "cell_size": self.cropping.cell_size}

    def describe_feature(self, name: str) -> dict[str, Any]:
        feature = self.encoding.features[self.features.index(name)]
        if feature.optional:
            return {"name": name, "range": "as in LAS, or 0 if it is not known"}
        typical = [feature.offset - 1 / feature.scale, feature.offset + 1 / feature.scale]
        return super().describe_feature(name) | (
            {"typical": typical} if feature.is_standardized and name not in clouds.COLOR else {}
        )

    def example_points(self) -> np.ndarray:
        return (super().example_points() * 32 * self.cropping.cell_size).round(6)

    def score(
        self,
        data: Iterable[Cloud],
        num_votes: int = 1,
        context: Callable[[clouds.PointCloud], Sequence[Cloud]] | None = None,
        watchers: Sequence[Callable[[clouds.PointCloud, Labeling], None]] = (),
    ) -> Scores:
        """Scores every labelled point of the clouds.

        Args:
            data: Labelled clouds.
            num_votes: As for `label`.
            context: Gives the clouds that the network sees beside one, as for `label`.
            watchers: Each is called with each cloud and its answers. With any, a cloud need not have labels.
        """
        count = len(self.classes)
        confusion, against_sets = np.zeros((count, count), np.int64), np.zeros(count, np.int64)
        for cloud in map(clouds.as_cloud, progress_bar(data, "scoring", "cloud")):
            is_scored = cloud.label_field or not watchers
            truth = cloud.true_labels if is_scored else None
            labeling = self.labeling(cloud, num_votes, context(cloud) if context else ())
            if truth is not None:
                scores = labeling.scores(truth)
                confusion, against_sets = confusion + scores.confusion, against_sets + scores.ruled_out
            for watch in watchers:
                watch(cloud, labeling)
        return Scores(confusion, self.classes.names, ruled_out=against_sets)

    def training_stream(self, data: Sequence[Cloud], seed: int = 0) -> SampleStream:
        stream = self._crops(self.layout, data, seed)
        if len(self.replayed):
            layout = dataclasses.replace(self.layout, classes=dataclasses.replace(self.classes, ignored=()))
            stream = stream.mixed_with(self._crops(layout, self.replayed, seed), REPLAY_PERIOD)
        return stream.map(self._with_negative_sets) if self.classes.sets else stream

    def evaluation_samples(self, data: Sequence[Cloud]) -> tf.data.Dataset:
        samples = scene_samples.evaluation_samples(
            self.layout.store(data, self.scratch_dir), self.cropping, self.encoding
        )
        return samples.map(self._with_negative_sets) if self.classes.sets else samples

    def own_config(self) -> dict[str, Any]:
        cropping, encoding = cropping_to_config(self.cropping), dataclasses.asdict(self.encoding)
        return {"cropping": cropping, "encoding": encoding, "voting": self.voting}

    def _crops(self, layout: SceneLayout, data: Sequence[Cloud], seed: int) -> SampleStream:
        augmentation = dataclasses.replace(
            SceneAugmentation.of_kind(self.recipe.augmentation, self.cropping, self.encoding),
            keeps_order=layout.in_one_pass,
            pasted_objects=self.recipe.pasted_objects,
        )
        split = functools.partial(augmentation.survey.sparse_parts, seed=seed) if augmentation.survey else None
        store = layout.store(data, self.scratch_dir, split)
        return scene_samples.training_stream(store, self.cropping, self.encoding, augmentation, seed)

    @tf.autograph.experimental.do_not_convert
    def _with_negative_sets(self, inputs: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """A loss or a metric that knows no sets then takes them for unlabelled."""
        return inputs, tf.where(labels < len(self.classes), labels, len(self.classes) - 2 - labels)

    def _vote(
        self, scene: Scene, rows: tf.Tensor, num_votes: Any, with_probabilities: Any, job: tf.Tensor | None = None
    ) -> Answers:
        network = functools.partial(self.__call__, training=False)
        progress = None if job is None else functools.partial(report, job)
        voter: Voter | TileLabeler
        if margin := self.tile_margin:
            voter = TileLabeler(network, len(self.classes), margin, self.encoding, self.voting, progress)
        else:
            voter = Voter(network, len(self.classes), self.cropping, self.encoding, self.voting, progress)
        indices, confidence, probabilities = voter(scene, tf.maximum(rows, -1), num_votes, with_probabilities)
        if (noise := self.classes.low_noise_index) is None:
            return Answers(indices, confidence, probabilities)
        is_noise, certain = rows == NOISE_ROW, tf.one_hot(noise, tf.shape(probabilities)[1])
        probabilities = tf.where(is_noise[:, None], certain, probabilities)
        return Answers(tf.where(is_noise, noise, indices), tf.where(is_noise, 1.0, confidence), probabilities)

    def _trace(self) -> tuple[Callable, Callable]:
        lay_out = concrete(self.layout.scene, *self.layout.specs)
        specs = tf.nest.map_structure(
            lambda output: None if output is None else tf.TensorSpec(output.shape, output.dtype),
            lay_out.structured_outputs,
        )
        return lay_out, concrete(
            self._vote, *specs, *(tf.TensorSpec([], kind) for kind in (tf.int32, tf.bool, tf.int64))
        )


def default_recipe(adapted: Pretrained | None = None, classes: ClassTable | None = None) -> Recipe:
    """`adapted` is the model for many surveys that is being adapted to these classes, if there is one."""
    if not (adapted and adapted.task):
        return Recipe.named("quick", batch_size=4)
    if classes and {*classes.ids} - {*adapted.task.classes.ids, *dict(adapted.task.classes.sets)}:
        return Recipe.named("adapt", batch_size=4, learning_rate=NEW_CLASS_RATE)
    return Recipe.named("adapt", batch_size=4)
