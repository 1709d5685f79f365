"""Timing."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

POINTASNL = Path(sys.executable).with_name("pointasnl")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], duration: float, at_least: int = 3) -> float:
    """The median time of calls that fill `duration` seconds, after one to warm up."""
    work()
    seconds: list[float] = []
    while len(seconds) < at_least or sum(seconds) < duration:
        seconds.append(seconds_of(work))
    return statistics.median(seconds)
