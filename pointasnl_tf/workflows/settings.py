"""What all configurations share: settings with their help, presets, and refusing what would have no effect."""

import dataclasses
import difflib
import importlib.resources
from collections.abc import Callable, Collection
from typing import Any, Self

from pointasnl_tf.errors import InputError
from pointasnl_tf.workflows import setting_text

_PRESETS = importlib.resources.files("pointasnl_tf.experiments") / "presets"


@dataclasses.dataclass(frozen=True)
class Setting:
    """One field of a configuration.

    Attributes:
        flag: Its name on the command line and in presets.
        needs: When it has an effect: if all the words of any one of these describe the job. Always, if there are none.
        parse: Turns a flag's text into a value.
        takes_several: Whether more arguments may follow its flag, as when a shell expands a pattern.
    """

    name: str
    flag: str
    default: Any
    choices: tuple[str, ...]
    parse: Callable[[str], Any]
    help: str = ""
    needs: tuple[str, ...] = ()
    minimum: float | None = None
    is_required: bool = False
    takes_several: bool = False

    def checked(self, value: Any) -> Any:
        """The value, from its text if it is one."""
        try:
            value = self.parse(value) if isinstance(value, str) else value
        except ValueError as error:
            raise InputError(f"`{self.name}` {error}.") from None
        if self.minimum is not None and not value >= self.minimum:
            raise InputError(f"`{self.name}` must be at least {self.minimum}, not {value}.")
        return value


def setting(help: str, default: Any = None, needs: str | tuple[str, ...] = (), **details: Any) -> Any:
    """Declares a field. `details` are a `Setting`'s other fields, such as `flag` or `minimum`."""
    needs = (needs,) if isinstance(needs, str) else needs
    return dataclasses.field(default=default, metadata={"help": help, "needs": needs, **details})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The settings of a job. Make one with `load`. A field without help is for Python alone, and has no flag."""

    given: frozenset[str] = frozenset()  # The settings that come from the caller, and not from a preset or a default.

    @classmethod
    def load(cls, **given: Any) -> Self:
        """The settings of `preset`, if there is one, overridden by the others. None leaves a setting open."""
        known = cls.settings()
        for name in given.keys() - known.keys():
            close = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
            raise TypeError(
                f"{cls.__name__} has no setting {name!r}." + (f" Did you mean {close[0]!r}?" if close else "")
            )
        given = {name: value for name, value in given.items() if value is not None}
        preset = read_preset(given["preset"]) if "preset" in given else {}
        values = {name: preset[each.flag] for name, each in known.items() if each.flag in preset} | given
        for each in known.values():
            if each.is_required and values.get(each.name) in (None, ""):
                raise InputError(f"`{each.name}` is required. {each.help}")
        return cls(given=frozenset(given), **{name: known[name].checked(value) for name, value in values.items()})

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        found = {}
        for field in dataclasses.fields(cls)[1:]:
            typed = Setting(
                field.name, field.name, field.default, setting_text.choices(field.type), setting_text.parser(field.type)
            )
            found[field.name] = dataclasses.replace(typed, **field.metadata)
        return found

    def changed(self, **given: Any) -> Self:
        return self.load(**{name: getattr(self, name) for name in self.given} | given)

    def values(self, *names: str) -> dict[str, Any]:
        """Those of these settings that have a value, as keyword arguments."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def refuse_unused(self, job: Collection[str]) -> None:
        """Refuses a given setting that does nothing in the job that these words describe."""
        needs = {name: each.needs for name, each in self.settings().items() if name in self.given and each.needs}
        if unused := [name for name in needs if not any(set(words.split()) <= set(job) for words in needs[name])]:
            names = ", ".join(f"`{name}`" for name in unused)
            raise InputError(f"{names} would have no effect with this data, model and recipe. Leave it out.")


def preset_names() -> list[str]:
    return sorted(file.name.removesuffix(".flags") for file in _PRESETS.iterdir() if file.name.endswith(".flags"))


def read_preset(name: str) -> dict[str, str]:
    """{flag: text} of a preset, which has a line `--flag=text` for each."""
    if name not in preset_names():
        raise InputError(f"There is no preset {name!r}. There are: {', '.join(preset_names())}.")
    lines = (_PRESETS / f"{name}.flags").read_text(encoding="utf-8").splitlines()
    return dict(line.removeprefix("--").split("=", 1) for line in lines if line.startswith("--"))
