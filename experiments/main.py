"""The `pointasnl` command."""

import contextlib
import signal
import sys
from collections.abc import Sequence

import tensorflow as tf

import pointasnl_tf
from pointasnl_tf.experiments.commands import COMMANDS
from pointasnl_tf.experiments.flags import Flags

# What bad input, a full disk or a diverged run raises. Anything else is a fault of ours, and keeps its traceback.
_EXPECTED = (ValueError, OSError, FloatingPointError, MemoryError, tf.errors.OpError)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and returns the exit status."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("--help", "-h", "help", "--version"):
        print(pointasnl_tf.__version__ if name == "--version" else _overview())
        return 0
    if name not in COMMANDS:
        print(f"pointasnl: there is no command {name!r}.\n\n{_overview()}", file=sys.stderr)
        return 2
    command, flags = COMMANDS[name], Flags(name)
    command.define(flags)
    if "--help" in rest or "-h" in rest:
        with contextlib.suppress(BrokenPipeError):  # As in `--help | head`.
            print(f"{command.__doc__}\nFlags:\n{flags.help()}")
        return 0
    tf.get_logger().setLevel("ERROR")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that half-written outputs are removed.
    try:
        flags.parse(rest)
        return command.run(flags) or 0
    except KeyboardInterrupt:
        return 130
    except _EXPECTED as error:
        if flags.debug:
            raise
        print(f"pointasnl {name}: {_message(error)}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)


def _overview() -> str:
    lines = [f"  {name:<9} {str(command.__doc__).splitlines()[0]}" for name, command in COMMANDS.items()]
    return "\n".join(["Usage: pointasnl COMMAND [flags]\n", *lines, "\npointasnl COMMAND --help lists its flags."])


def _message(error: BaseException) -> str:
    if isinstance(error, tf.errors.OpError):  # The cause stands between a Python stack and a list of graph nodes.
        return error.message.split("\n\t [[")[0].strip().rpartition("\n")[2]
    return str(error) or type(error).__name__


if __name__ == "__main__":
    sys.exit(main())
