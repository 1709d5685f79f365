"""Running a job in this process. While one tile is labelled, the last is written and the next is read."""

import concurrent.futures
from collections.abc import Callable, Sequence
from typing import Any

from pointasnl_tf.training import progress_bar
from pointasnl_tf.workflows.tiling.job import Failure, Job, OnDone, Work, attempt


class Local:
    def map(self, function: Callable, items: Sequence, description: str) -> list:
        return [function(item) for item in progress_bar(items, description, "file")]

    def label(self, job: Job, task: Any, works: Sequence[Work], on_done: OnDone) -> None:
        """Labelling stays on the caller's thread, where Ctrl-C stops it."""

        def finish(work: Work, loaded: Any, answers: Any) -> None:
            on_done(work, answers if isinstance(answers, Failure) else attempt(job.write, work, loaded, answers))

        # With one thread, a tile is written and gone before the next is read: two are in memory at most.
        pool = concurrent.futures.ThreadPoolExecutor(1)
        reads = (pool.submit(attempt, job.read, task, work) for work in works)
        try:
            reading, writing = next(reads, None), None
            for work in works:
                loaded, reading = reading and reading.result(), next(reads, None)
                answers = loaded if isinstance(loaded, Failure) else attempt(job.label, task, loaded)
                if writing:
                    writing.result()
                writing = pool.submit(finish, work, loaded, answers)
                del loaded, answers
            if writing:
                writing.result()
        finally:
            pool.shutdown(cancel_futures=True)
