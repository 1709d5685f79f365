"""Progress bars that suit terminals, notebooks and log files."""

import sys
from collections.abc import Iterable
from typing import Any

import tqdm


def progress_bar(items: Iterable | None, description: str, unit: str, **kwargs: Any) -> tqdm.tqdm:
    """A tqdm bar that shows only for work that takes a while, and seldom redraws in a log file.

    Args:
        items: What to iterate over, or None for a bar that the caller updates.
        description: The text before the bar.
        unit: What one item is called.
    """
    interval = 0.5 if sys.stderr.isatty() or "ipykernel" in sys.modules else 30
    timing = {"delay": interval, "mininterval": interval, "maxinterval": 2 * interval}
    return tqdm.tqdm(items, description, unit=unit, leave=False, dynamic_ncols=True, **timing, **kwargs)
