"""Running a job on the workers of a Dask scheduler, which share the caller's file system."""

import concurrent.futures
import contextlib
import functools
import logging
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pointasnl_tf import tasks
from pointasnl_tf.errors import InputError
from pointasnl_tf.workflows.tiling.job import Failure, Finished, Job, OnDone, Work, attempt
from pointasnl_tf.workflows.tiling.tiles import Tile

try:
    import distributed
except ImportError as error:
    raise InputError("`scheduler` needs Dask: pip install 'pointasnl-tf[cluster]'") from error

logger = logging.getLogger(__name__)

_BATCH = 32  # Files that one task of `map` looks at.
_QUEUED_TO_A_THREAD = 2
_RECOUNT_SECONDS = 5
_opening = threading.Lock()


class Cluster:
    """Dask runs the tasks of a lost worker again elsewhere. A tile that has killed several workers fails."""

    def __init__(self, client: Any) -> None:
        self.client = client

    def map(self, function: Callable, items: Sequence, description: str) -> list:
        batches = (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))
        futures = [self._submit(functools.partial(_each, function, batch), description) for batch in batches]
        return [result for results in self.client.gather(futures) for result in results]

    def label(self, job: Job, task: Any, works: Sequence[Work], on_done: OnDone) -> None:
        """Only a few tiles are queued for each worker, so that few margins lie on the disk."""
        model = self._submit(functools.partial(bytes, _saved(task)), "model")  # Scattered data dies with its worker.
        cuts: dict[Tile, Any] = {}
        cut_already: set[Tile] = set()

        def submit(work: Work) -> Any:
            needed = {work.tile, *work.neighbors} - cut_already if work.neighbors else set()
            for tile in needed - cuts.keys():
                cuts[tile] = self._submit(functools.partial(_cut, job, tile), "margin", model)
            return self._submit(functools.partial(_run, job, work), "tile", model, *map(cuts.get, needed))

        waiting, running = list(reversed(works)), dict[Any, Work]()
        try:
            while waiting or running:
                room = _QUEUED_TO_A_THREAD * max(sum(self.client.nthreads().values()), 1) - len(running)
                for work in (waiting.pop() for _ in range(min(room, len(waiting)))):
                    running[submit(work)] = work
                with contextlib.suppress(TimeoutError):
                    distributed.wait(list(running), _RECOUNT_SECONDS, "FIRST_COMPLETED")
                for future in [each for each in running if each.done()]:
                    on_done(running.pop(future), _result(future))
                for tile in [each for each in cuts if cuts[each].done()]:  # Or Dask would cut it again after a loss.
                    cut_already.add(tile)
                    del cuts[tile]
        finally:
            for future in (*running, *cuts.values(), model):
                future.release()

    def _submit(self, function: Callable, name: str, *futures: Any) -> Any:
        return self.client.submit(function, *futures, key=f"{name}-{uuid.uuid4().hex}")


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator[Cluster]:
    """To an address, or through the caller's client. The workers' warnings are logged here."""
    with contextlib.ExitStack() as stack:
        client = scheduler
        if isinstance(scheduler, str):
            try:
                client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"`scheduler={scheduler}` cannot be reached: {error}") from error
        elif not isinstance(scheduler, distributed.Client):
            raise InputError(f"`scheduler` is an address or a Dask client, not a {type(scheduler).__name__}.")
        stack.enter_context(client.as_current())  # `distributed.wait` takes no client, and looks for this one.
        if not client.nthreads():
            logger.info("Waiting for a worker to join %s.", client.scheduler.address)
        client.forward_logging("pointasnl_tf", logging.WARNING)
        try:
            yield Cluster(client)
        except (concurrent.futures.CancelledError, distributed.comm.CommClosedError) as error:
            raise ConnectionError("Lost the scheduler. Run the same command again to resume.") from error
        except distributed.KilledWorker as error:
            raise ConnectionError(f"Workers die while they look at the files. See their logs. ({error})") from error
        client.unforward_logging("pointasnl_tf")


def _result(future: Any) -> Finished | Failure:
    try:
        return future.result()
    except distributed.KilledWorker:
        return Failure("every worker that took it has died, perhaps for lack of memory")


def _saved(task: tasks.Task) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        tasks.with_settings(task).save(path := Path(folder, "model.keras"))  # The copy has no optimiser.
        return path.read_bytes()


def _task(model: bytes) -> Any:
    with _opening:
        return _opened(model)


@functools.lru_cache(maxsize=1)
def _opened(model: bytes) -> tasks.Task:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.keras")).write_bytes(model)
        try:
            return tasks.load(path)
        except InputError as error:
            raise InputError(f"A worker cannot open the model. Does it have the same packages? {error}") from error


def _each(function: Callable, items: Sequence) -> list:
    return list(map(function, items))


def _cut(job: Job, tile: Tile, model: bytes) -> None:
    attempt(job.margins.of, _task(model), tile)


def _run(job: Job, work: Work, model: bytes, *margins: None) -> Finished | Failure:
    return attempt(job.run, _task(model), work)
