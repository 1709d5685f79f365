"""Where the messages of the logger `pointasnl_tf` go if the program has not set up logging for the console."""

import logging
import sys


class _Console(logging.Handler):
    """Progress goes to standard output, and warnings to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        streams = [getattr(handler, "stream", None) for handler in logging.getLogger().handlers]
        if not (logging.getLogger(__package__).propagate and (sys.stdout in streams or sys.stderr in streams)):
            print(self.format(record), file=sys.stdout if record.levelno < logging.WARNING else sys.stderr, flush=True)


CONSOLE = _Console()


def show_by_default() -> None:
    logger = logging.getLogger(__package__)
    logger.addHandler(CONSOLE)
    logger.setLevel(logger.level or logging.INFO)
