"""The `pointasnl` command. TensorFlow is imported only once the flags are sound."""

import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence

import tqdm

import pointasnl_tf
from pointasnl_tf import kernels, messages, workflows
from pointasnl_tf.errors import InputError
from pointasnl_tf.experiments.commands import COMMANDS
from pointasnl_tf.experiments.flags import Flags

# What bad input, a full disk or a diverged run raises. Anything else is a fault of ours, and keeps its traceback.
_EXPECTED = (InputError, OSError, FloatingPointError, MemoryError)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and returns the exit status."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("--help", "-h", "help", "--version"):
        print(f"{pointasnl_tf.__version__}\n{kernels.describe()}" if name == "--version" else _overview())
        return 0
    if name not in COMMANDS:
        print(f"pointasnl: there is no command {name!r}.\n\n{_overview()}", file=sys.stderr)
        return 2
    command = COMMANDS[name]
    flags = Flags(name, command.config)
    if "--help" in rest or "-h" in rest:
        examples = "\n".join(f"  pointasnl {name} {example}" for example in command.examples)
        print(f"{command.summary}\n\nExamples:\n{examples}\n\nFlags:\n{flags.help()}")
        return 0
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that half-written outputs are removed.
    messages.CONSOLE.setFormatter(_Rewording(flags.as_flags))
    try:
        config = flags.parse(rest)
        job = getattr(workflows, command.function)
        logging.getLogger("tensorflow").setLevel("ERROR")
        return 1 if getattr(job(config), "failures", None) else 0
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if flags.values["debug"].value or (message := _message(error)) is None:
            raise
        print(f"pointasnl {name}: {flags.as_flags(message)}", file=sys.stderr)
        return 1
    finally:
        messages.CONSOLE.setFormatter(None)
        signal.signal(signal.SIGTERM, previous)


def run_and_exit() -> None:
    """The entry point. It skips Python's clean-up, which takes over a second once TensorFlow is loaded."""
    logging.getLogger("pointasnl_tf").propagate = False
    tqdm.tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which Python would report as leaked.
    status = 0
    with contextlib.suppress(BrokenPipeError):  # As in `--help | head`.
        status = main()
        sys.stdout.flush()
        sys.stderr.flush()
    if os.environ.get("TF_CONFIG"):  # The workers of a cluster take their leave of each other.
        sys.exit(status)
    os._exit(status)


class _Rewording(logging.Formatter):
    def __init__(self, reword: Callable[[str], str]) -> None:
        super().__init__()
        self.reword = reword

    def format(self, record: logging.LogRecord) -> str:
        return self.reword(super().format(record))


def _overview() -> str:
    lines = [f"  {name:<15} {command.summary}" for name, command in COMMANDS.items()]
    return "\n".join(["Usage: pointasnl COMMAND [flags]\n", *lines, "\npointasnl COMMAND --help lists its flags."])


def _message(error: Exception) -> str | None:
    """One line for an expected error, and None for any other."""
    tf = sys.modules.get("tensorflow")
    if tf and isinstance(error, tf.errors.OpError):  # The cause stands between a Python stack and the graph's nodes.
        return error.message.split("\n\t [[")[0].strip().rpartition("\n")[2]
    return (str(error) or type(error).__name__) if isinstance(error, _EXPECTED) else None


if __name__ == "__main__":
    run_and_exit()
