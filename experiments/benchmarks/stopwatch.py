"""Timing."""

import os
import statistics
import time
from collections.abc import Callable


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def median_seconds(work: Callable[[], object], duration: float, at_least: int = 3) -> float:
    """The median time of calls that fill `duration` seconds, after one to warm up."""
    work()
    seconds: list[float] = []
    while len(seconds) < at_least or sum(seconds) < duration:
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)
