"""Turning Ctrl-C and SIGTERM into a stop at a moment when the weights are whole."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Self


class Interrupts:
    """While entered, a first signal only sets `requested`, and a second raises KeyboardInterrupt."""

    def __init__(self) -> None:
        self.requested = False
        self._immediate = False
        self._restore = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # No other thread may handle signals.
            for number in (signal.SIGINT, signal.SIGTERM):
                self._restore.callback(signal.signal, number, signal.signal(number, self._handle))
        return self

    def __exit__(self, *exception: object) -> None:
        self._restore.close()

    @contextlib.contextmanager
    def immediate(self, enabled: bool = True) -> Iterator[None]:
        """Lets the first signal raise too, for long work that changes no weight."""
        self._immediate = enabled
        try:
            yield
        finally:
            self._immediate = False

    def _handle(self, number: int, frame: FrameType | None) -> None:
        urgent = self.requested or self._immediate
        self.requested = True
        if urgent:
            raise KeyboardInterrupt
