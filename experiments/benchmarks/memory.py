"""Peak memory, which can only be measured in a process that has done nothing else."""

import concurrent.futures
import multiprocessing
from collections.abc import Callable
from pathlib import Path
from typing import Any


def in_new_process[T](function: Callable[..., T], *arguments: Any) -> T:
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def peak_gigabytes() -> float:
    """Of this process alone, on Linux: `getrusage` would start from the parent's peak."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
