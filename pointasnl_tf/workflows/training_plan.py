"""Planning a training run from its configuration, and running or resuming it."""

import dataclasses
import functools
import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pointasnl_tf import clouds, layers, tasks, training
from pointasnl_tf.errors import InputError
from pointasnl_tf.tasks.shape_classifier import classifier_options
from pointasnl_tf.training.run_folder import RunFolder
from pointasnl_tf.workflows import resuming
from pointasnl_tf.workflows.devices import choose_strategy, with_precision
from pointasnl_tf.workflows.networks import NetworkChoice
from pointasnl_tf.workflows.own_files import OwnFiles
from pointasnl_tf.workflows.sources import TrainingData
from pointasnl_tf.workflows.training_config import RecipeSettings, TrainingConfig

logger = logging.getLogger(__name__)


@dataclasses.dataclass
class TrainingPlan:
    """A task that is ready to train, and its data. `plan_training` makes one.

    Attributes:
        config: The settings that it was made from.
        task: The untrained task, or the stored one of a run that resumes.
        data: What it trains on.
        validation: What picks the best epoch, or None.
        options: The length of a run and of its epochs, where the configuration leaves them open.
    """

    config: TrainingConfig
    task: tasks.Task
    data: Sequence
    validation: Sequence | None
    options: dict[str, Any]

    def run(self, log_dir: str | os.PathLike, **settings: Any) -> tasks.Task:
        """Trains, or resumes the run that is in the folder, and returns the best model.

        Args:
            log_dir: The run's folder.
            **settings: Changes to those of the plan, such as `epochs`, `max_minutes` or `seed`.
        """
        config = self.config.changed(log_dir=log_dir, **settings)
        changes = {name for name in settings if getattr(config, name) != getattr(self.config, name)}
        with self.task.distribute_strategy.scope():
            if RunFolder(Path(log_dir)).latest.exists() or changes - resuming.FREE_SETTINGS - {"epoch_samples"}:
                plan = _plan(config, log_dir, keep_optimizer=self.task.compiled)
            else:
                plan = dataclasses.replace(self, config=config)
        plan.train()
        return tasks.load(log_dir)

    def train(self) -> None:
        config = self.config
        length = config.values("epochs", "max_minutes")
        if config.given & {"epochs", "max_minutes"} == {"epochs"}:  # A preset's minutes do not cut these short.
            length = config.values("epochs")
        length = length or {name: self.options[name] for name in self.options.keys() & {"epochs", "max_minutes"}}
        if not length:
            raise InputError("Say how long to train, with `epochs` or `max_minutes`.")
        options = config.values("validate_every", "checkpoint_minutes", "snapshot_gap", "seed")
        options["epoch_samples"] = config.epoch_samples or self.options.get("epoch_samples")
        settings = None if RunFolder(Path(config.log_dir)).latest.exists() else resuming.recorded_settings(config)
        training.train(self.task, self.data, config.log_dir, self.validation, settings=settings, **length, **options)


def plan_training(data: str | os.PathLike, val_data: str | os.PathLike | None = None, **settings: Any) -> TrainingPlan:
    """Plans a run on your own files or on a benchmark, and logs what it chose. `.run(log_dir)` then trains.

    Files with a label for each point train a scene segmenter, and a subfolder for each class a shape classifier.

    Args:
        data: A file or a folder.
        val_data: Files that pick the best model.
        **settings: Those of `TrainingConfig`, such as `preset`.

    Example:
        ```python
        task = pa.workflows.plan_training("my_tiles", ignore_labels=[0, 7]).run("run", max_minutes=10)
        ```
    """
    config = TrainingConfig.load(data=data, val_data=val_data, **settings)
    with choose_strategy(config).scope():
        return _plan(config)


def train(config: TrainingConfig) -> None:
    """Trains a model in `config.log_dir`, or resumes the run that is there.

    Args:
        config: The data, the run's folder and any other settings.
    """
    with choose_strategy(config).scope():
        plan = _plan(config, config.log_dir)
    plan.train()


def _plan(
    config: TrainingConfig, log_dir: str | os.PathLike | None = None, keep_optimizer: bool = False
) -> TrainingPlan:
    """A run that `log_dir` holds keeps its task and settings, whatever today's defaults are."""
    task = None
    if log_dir is not None and (folder := RunFolder(Path(log_dir))).latest.exists():
        config, task = resuming.stored_config(folder, config), tasks.load(folder.latest, compile=keep_optimizer)
    source = _source(config)
    if task:
        recipe = task.recipe
    else:
        network = NetworkChoice(config, source.kind, source.default_network)
        recipe = _recipe(config, source.default_recipe(config, network.pretrained))
        config.refuse_unused(
            {"new", recipe.schedule, recipe.optimizer, *source.words(config, recipe), *network.takes()}
        )
    data = source.training_data(config, recipe, task)
    if task is None:
        recipe = _recipe(config, source.default_recipe(config, network.pretrained, data.arguments.get("classes")))
        arguments = data.arguments | config.values("num_points") | {"recipe": recipe, "pretrained": network.pretrained}
        task = with_precision(_PLANNERS[source.kind](config, data, arguments, network), config)
        task.provenance = dataclasses.replace(task.provenance, **data.provenance, **config.values("voxel_size"))
    if isinstance(task, tasks.SceneSegmenter):
        task.scratch_dir = data.scratch_dir
        if task.provenance.replayed_ids:
            from pointasnl_tf.workflows.replay import replayed_clouds  # `data_prep` is slow to import.

            task.replayed = replayed_clouds(task, data.train)
    layers.set_synchronized(task, config.sync_bn)
    options = source.fit_to_task(data, task)
    if "epochs" in options and not config.values("epochs", "max_minutes"):
        length = f"{options['epochs']:,} epochs, or {options['max_minutes']:g} minutes if that is less"
        logger.info("Length:     %s. Change it with `max_minutes`.", length)
    return TrainingPlan(config, task, data.train, data.validation or None, options)


def _source(config: TrainingConfig) -> Any:
    if config.dataset in (None, "own"):
        return OwnFiles(config)
    from pointasnl_tf.workflows.benchmark import Benchmark  # tensorflow-datasets is slow to import.

    return Benchmark(config.dataset)


def _recipe(config: TrainingConfig, default: training.Recipe) -> training.Recipe:
    recipe = config.recipe or default
    if isinstance(recipe, str):
        recipe = training.Recipe.named(recipe, batch_size=default.batch_size)
    return dataclasses.replace(recipe, **config.values(*RecipeSettings.settings().keys() - {"recipe"}))


def _plan_shapes(config: TrainingConfig, data: TrainingData, arguments: dict, network: NetworkChoice) -> tasks.Task:
    arguments |= config.values("rotation", "uniform")
    if config.normal is not None:
        arguments["features"] = clouds.NORMAL if config.normal else ()
    make_network = functools.partial(network.make, classifier_options(arguments["recipe"]))
    task = tasks.ShapeClassifier.from_shapes(data.train, make_network=make_network, **arguments)
    logger.info("Features:   %s", ", ".join(task.features) or "none")
    logger.info(
        "Shapes:     %d points each, %s", task.num_points, f"turned about {task.up}" if task.rotation else "not turned"
    )
    return task


def _plan_scenes(config: TrainingConfig, data: TrainingData, arguments: dict, network: NetworkChoice) -> tasks.Task:
    make_network = functools.partial(network.make, data.network_options)
    return tasks.SceneSegmenter.from_clouds(
        data.train, make_network=make_network, **arguments | config.values("voting")
    )


def _plan_parts(config: TrainingConfig, data: TrainingData, arguments: dict, network: NetworkChoice) -> tasks.Task:
    if config.normal is not None:
        arguments["normals"] = config.normal
    make_network = functools.partial(network.make, data.network_options)
    return tasks.PartSegmenter.from_shapes(data.train, make_network=make_network, **arguments)


_PLANNERS: dict[str, Callable[..., tasks.Task]] = {"shapes": _plan_shapes, "scenes": _plan_scenes, "parts": _plan_parts}
