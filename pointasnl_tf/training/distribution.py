"""Training on several devices or machines, through `tf.distribute`."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines import SampleStream
from pointasnl_tf.training.scores import Scores


def default_strategy() -> tf.distribute.Strategy:
    """The machines of TF_CONFIG if that is set, or else all visible GPUs. Call it before TensorFlow runs an op."""
    if os.environ.get("TF_CONFIG"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


class Workers:
    """This process's place among those of a strategy. Without a cluster it is the only worker, and the chief.

    Args:
        strategy: The one that the task was made under.
    """

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.strategy = strategy
        self.rank, self.count = 0, 1
        resolver = strategy.cluster_resolver
        if resolver and resolver.task_type:
            jobs = resolver.cluster_spec().as_dict()
            chiefs = len(jobs.get("chief", ()))
            self.rank = 0 if resolver.task_type == "chief" else chiefs + resolver.task_id
            self.count = chiefs + len(jobs.get("worker", ()))
        self.is_chief = self.rank == 0

    @contextlib.contextmanager
    def in_contact(self) -> Iterator[None]:
        """Turns the error that the loss of a worker causes in the others into a ConnectionError."""
        try:
            yield
        except tf.errors.OpError as error:
            _, aborted, cause = error.message.partition("Collective ops is aborted by: ")
            if self.count == 1 or not (aborted or isinstance(error, tf.errors.UnavailableError)):
                raise
            cause = (cause or error.message).partition("\n")[0]
            raise ConnectionError(f"Lost a worker. Start all of them again to resume. ({cause:.200})") from error

    def share[T](self, items: Sequence[T]) -> Sequence[T]:
        """This worker's part of `items`."""
        return items if self.count == 1 else items[self.rank :: self.count]

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Adds up one array from each worker. All of them must call it."""
        if self.count == 1:
            return values
        local = self.strategy.experimental_distribute_values_from_function(
            lambda replica: tf.constant(values * self._is_first_local(replica), tf.float64)
        )
        return self.strategy.reduce("sum", local, axis=None).numpy().astype(values.dtype)

    def pool(self, scores: Scores) -> Scores:
        """The scores of all workers' shares together."""
        sums: dict[str, Any] = {
            name: self.sum(value) for name, value in vars(scores).items() if isinstance(value, np.ndarray)
        }
        return dataclasses.replace(scores, **sums)

    def batches(self, stream: SampleStream, batch_size: int, start: int) -> tf.data.Dataset:
        """Batches from sample `start` on, of which the replicas' parts together are one device's batch."""
        replicas = self.strategy.num_replicas_in_sync
        if replicas == 1:
            return stream.batches(batch_size, start)
        if batch_size % replicas:
            raise InputError(f"batch_size is {batch_size}, which {replicas} devices cannot share equally.")
        return self.strategy.distribute_datasets_from_function(
            lambda _: stream.batches(batch_size // replicas, start + self.rank, self.count)
        )

    def _is_first_local(self, replica: tf.distribute.experimental.ValueContext) -> bool:
        return replica.replica_id_in_sync_group % (replica.num_replicas_in_sync // self.count) == 0
