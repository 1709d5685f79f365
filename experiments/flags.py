"""A configuration's settings as absl flags, with the spellings of the original code."""

import difflib
import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from absl import flags as absl

from pointasnl_tf.errors import InputError
from pointasnl_tf.workflows.setting_text import TRUTH_VALUES, parse_truth
from pointasnl_tf.workflows.settings import Config

_OTHER_NAMES = {"exp_dir": "log_dir", "pretrain_dir": "pretrained"}
# The original code's flags that have no counterpart, and what to do instead.
_REFUSED = {
    "prepare_data": "train prepares the data when it has to, and pointasnl prepare does so in advance",
    "num_buffer": "crops need no buffer; set their size with --num_point",
    "random_rotate": "scenes are always turned in training, and --rotation turns shapes",
    "saving": "a run always saves; choose the folder with --log_dir",
    "from_epoch": "run the same command again, and it resumes where it stopped",
    "validation_size": "validation scores whole clouds; make it rarer with --validate_every",
    "input_threads": "the input pipeline sets its own number of threads",
}


class Flags:
    """One command's flags. absl holds each one's text, and the configuration makes a value of it."""

    def __init__(self, command: str, config: type[Config]) -> None:
        self.command, self.config = command, config
        self.settings = {each.flag: each for each in config.settings().values() if each.help}
        self.values = absl.FlagValues()
        for name, each in self.settings.items():
            default = "" if each.default in (None, ()) else f" Default: {each.default}."
            help = (f"{' | '.join(each.choices)}. " if each.choices else "") + each.help + default
            define = absl.DEFINE_bool if each.parse is parse_truth else absl.DEFINE_string
            define(name, None, help, flag_values=self.values)
        absl.DEFINE_bool("debug", False, "Show a traceback with an error.", flag_values=self.values)

    def parse(self, arguments: Sequence[str]) -> Any:
        """The configuration that the arguments give."""
        lists = {}
        try:
            for name, value, *more in self._pairs(self.values.read_flags_from_files(arguments, force_gnu=True)):
                if name not in self.values:
                    raise InputError(self._unknown(name))
                self.values[name].parse(value)
                lists[name] = [value, *more] if more else None
        except absl.Error as error:
            raise InputError(str(error)) from None
        given = {each.name: lists.get(name) or self.values[name].value for name, each in self.settings.items()}
        return self.config.load(**given)

    def help(self) -> str:
        layout: dict[str, Any] = {"width": 110, "subsequent_indent": " " * 26}
        flags = self.values
        return "\n".join(textwrap.fill(flags[name].help, initial_indent=f"  --{name:<21} ", **layout) for name in flags)

    def as_flags(self, message: str) -> str:
        """A message of the library, with each `setting` or `setting=value` spelled as its flag."""
        flags = {each.name: each.flag for each in self.settings.values()}

        def spelled(match: re.Match) -> str:
            name, _, value = match[1].partition("=")
            return f"--{flags[name]} {value}".strip() if name in flags else match[0]

        return re.sub(r"`(\w+(?:=[^`]*)?)`", spelled, message)

    def _pairs(self, arguments: Sequence[str]) -> Iterator[tuple[str, ...]]:
        """(name, value, ...) from `--a=1`, `--a 1`, `--b`, `--nob`, and the original code's `--b False`."""
        rest = list(arguments)
        while rest:
            argument = rest.pop(0)
            if not argument.startswith("-"):
                raise InputError(f"{argument!r} belongs to no flag. See pointasnl {self.command} --help.")
            name, has_value, value = argument.lstrip("-").partition("=")
            name = _OTHER_NAMES.get(name, name)
            if not has_value:
                has_next = bool(rest) and not rest[0].startswith("--")
                if self._is_boolean(name):
                    value = rest.pop(0) if has_next and rest[0].lower() in TRUTH_VALUES else "true"
                elif name.startswith("no") and self._is_boolean(name[2:]):
                    name, value = name[2:], "false"
                elif has_next:
                    value = rest.pop(0)
                elif name in self.values:
                    raise InputError(f"--{name} needs a value. {self.values[name].help}")
            more = []
            if name in self.settings and self.settings[name].takes_several:
                more = list(itertools.takewhile(lambda each: not each.startswith("-"), rest))
                del rest[: len(more)]
            yield name, value, *more

    def _is_boolean(self, name: str) -> bool:
        return name in self.values and self.values[name].boolean

    def _unknown(self, name: str) -> str:
        if name in _REFUSED:
            return f"--{name} is not needed: {_REFUSED[name]}."
        close = difflib.get_close_matches(name, list(self.values), n=1, cutoff=0.75)
        hint = f"Did you mean --{close[0]}?" if close else f"See pointasnl {self.command} --help."
        return f"This command has no flag --{name}. {hint}"
