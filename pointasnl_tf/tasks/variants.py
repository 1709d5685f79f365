"""New tasks from trained ones: with other settings, or with several networks that vote."""

from collections.abc import Sequence
from typing import Any

import keras

from pointasnl_tf.errors import InputError
from pointasnl_tf.models.ensemble import Ensemble
from pointasnl_tf.tasks.task import Task

# What may differ between tasks that vote together.
_FREE = ("name", "format_version", "network", "recipe", "class_weights", "provenance", "rotation")


def with_settings[T: Task](task: T, network: keras.Model | None = None, **settings: Any) -> T:
    """A copy of a task and its weights, with some settings changed.

    Args:
        task: The original, which stays as it is.
        network: Another network, whose weights are copied too.
        **settings: Entries of the task's `get_config`, such as `num_points`.
    """
    network = task.network if network is None else network
    copy = type(task).from_config(
        task.get_config() | settings | {"network": keras.saving.serialize_keras_object(network)}
    )
    copy.network.set_weights(network.get_weights())
    return copy


def ensemble[T: Task](tasks: Sequence[T]) -> T:
    """One task that averages the probabilities of several. It labels, scores, saves and exports like any other.

    Args:
        tasks: Tasks that agree in their classes and preprocessing. A lone one is returned as it is.
    """
    if not tasks:
        raise InputError("There are no models to vote.")
    first, *others = tasks
    if not others:
        return first
    config = first.get_config()
    for number, other in enumerate(others, 2):
        if type(other) is not type(first):
            raise InputError(f"Model {number} is a {type(other).__name__}, and model 1 a {type(first).__name__}.")
        if differences := [
            key for key, value in other.get_config().items() if key not in _FREE and value != config[key]
        ]:
            raise InputError(f"Model {number} cannot vote with model 1: they differ in {', '.join(differences)}.")
    voter = with_settings(first, Ensemble([task.network for task in tasks], len(first.classes)))
    voter.provenance.seen = sorted({name for task in tasks for name in task.provenance.seen})
    return voter
