"""One command's absl flags, with presets and the spellings of the original release."""

import difflib
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from absl import flags as absl

PRESETS = Path(__file__).with_name("presets")

_OTHER_NAMES = {"exp_dir": "log_dir"}
_TRUTH_VALUES = ("true", "false", "t", "f", "1", "0")
# The release's flags that have no counterpart, and what to do instead.
_REFUSED = {
    "prepare_data": "train prepares the data when it has to, and `pointasnl prepare` does so in advance",
    "num_buffer": "crops need no buffer; set their size with --num_point",
    "random_rotate": "scenes are always turned in training, and --rotation turns shapes",
    "saving": "a run always saves; choose the folder with --log_dir",
    "from_epoch": "run the same command again, and it carries on where it stopped",
    "validation_size": "validation scores whole clouds; make it rarer with --validate_every",
    "input_threads": "the input pipeline sets its own number of threads",
}


class Flags:
    """Defines, parses and holds a command's flags. Their values are attributes.

    It notes which flags have been read, so that `refuse_unread` can tell the user of one that does nothing.
    """

    def __init__(self, command: str) -> None:
        self.command = command
        self.typed: set[str] = set()  # Given by the user, not by a preset.
        self._values = absl.FlagValues()
        self._read = {"debug", "preset"}
        self.define(bool, "debug", False, "Show a traceback with an error.")

    def define(self, kind: type | Sequence[str], name: str, default: Any, help: str, minimum: Any = None) -> None:
        """Adds a flag of a `kind`: bool, int, float, str, list, or a sequence of choices. The first one holds."""
        if name in self._values:
            return
        shared: dict[str, Any] = {"flag_values": self._values}
        if isinstance(kind, Sequence):
            absl.DEFINE_enum(name, default, kind, help, **shared)
        elif kind in (int, float):
            define_number: Any = absl.DEFINE_integer if kind is int else absl.DEFINE_float
            define_number(name, default, help, lower_bound=minimum, **shared)
        else:
            definers: dict[type, Any] = {bool: absl.DEFINE_bool, str: absl.DEFINE_string, list: absl.DEFINE_list}
            definers[kind](name, default, help, **shared)

    def parse(self, arguments: Sequence[str]) -> None:
        """Sets the preset's flags that this command has, and then those of `arguments`."""
        try:
            typed = list(self._pairs(self._values.read_flags_from_files(arguments, force_gnu=True)))
            self.typed = {name for name, _ in typed}
            for name in sorted(self.typed - set(self._values)):
                raise ValueError(self._unknown(name))
            preset = dict(typed).get("preset")
            for name, value in [*(self._preset(preset) if preset else ()), *typed]:
                if name in self._values:
                    self._values[name].parse(value)
        except absl.Error as error:
            raise ValueError(str(error)) from None

    def __getattr__(self, name: str) -> Any:
        self._read.add(name)
        if name not in self._values:
            raise AttributeError(name)
        return self._values[name].value

    def required(self, name: str) -> Any:
        if (value := getattr(self, name)) in (None, ""):
            raise ValueError(f"--{name} is required. {self._values[name].help}")
        return value

    def given(self, *names: str, **renamed: str) -> dict[str, Any]:
        """The flags that have a value, as keyword arguments: `given("seed", num_points="num_point")`."""
        values = {key: getattr(self, name) for key, name in ({name: name for name in names} | renamed).items()}
        return {key: value for key, value in values.items() if value is not None}

    def read_so_far(self) -> dict[str, Any]:
        return {name: self._values[name].value for name in sorted(self._read) if name in self._values}

    def refuse_unread(self) -> None:
        """Call this when every flag that matters has been read, before the long work begins."""
        if unread := sorted(self.typed - self._read):
            names = ", ".join(f"--{name}" for name in unread)
            raise ValueError(f"{names} would have no effect with this data, model and recipe. Leave it out.")

    def help(self) -> str:
        lines = []
        for name in sorted(self._values, key=lambda name: name == "debug"):
            flag = self._values[name]
            default = "" if flag.default in (None, []) else f" Default: {flag.default}."
            first = f"  --{name:<21} "
            lines.append(textwrap.fill(flag.help + default, 110, initial_indent=first, subsequent_indent=" " * 26))
        return "\n".join(lines)

    def _pairs(self, arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
        """(name, value) from `--a=1`, `--a 1`, `--b`, `--nob`, and the release's `--b False`."""
        rest = list(arguments)
        while rest:
            argument = rest.pop(0)
            if not argument.startswith("-"):
                raise ValueError(f"{argument!r} belongs to no flag. See pointasnl {self.command} --help.")
            name, has_value, value = argument.lstrip("-").partition("=")
            name = _OTHER_NAMES.get(name, name)
            if not has_value:
                has_next = bool(rest) and not rest[0].startswith("--")
                if self._is_boolean(name):
                    value = rest.pop(0) if has_next and rest[0].lower() in _TRUTH_VALUES else "true"
                elif name.startswith("no") and self._is_boolean(name[2:]):
                    name, value = name[2:], "false"
                elif has_next:
                    value = rest.pop(0)
                elif name in self._values:
                    raise ValueError(f"--{name} needs a value. {self._values[name].help}")
            yield name, value

    def _is_boolean(self, name: str) -> bool:
        return name in self._values and self._values[name].boolean

    def _preset(self, name: str) -> Iterator[tuple[str, str]]:
        if name not in preset_names():
            raise ValueError(f"There is no preset {name!r}. There are: {', '.join(preset_names())}.")
        return self._pairs(self._values.read_flags_from_files([f"--flagfile={PRESETS / name}.flags"]))

    def _unknown(self, name: str) -> str:
        if name in _REFUSED:
            return f"--{name} is not needed: {_REFUSED[name]}."
        close = difflib.get_close_matches(name, list(self._values), n=1, cutoff=0.75)
        hint = f"Did you mean --{close[0]}?" if close else f"See pointasnl {self.command} --help."
        return f"This command has no flag --{name}. {hint}"


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.flags"))
