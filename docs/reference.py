"""A MkDocs hook that writes the reference: a page of the commands' flags, and one for each public module."""

import html
import inspect
from collections.abc import Iterator
from typing import Any

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import pointasnl_tf as pa
from pointasnl_tf.experiments.commands import COMMANDS
from pointasnl_tf.workflows.settings import Config, Setting
from public_names import PUBLIC_NAMES

_MODULES = ("tasks", "workflows", "clouds", "models", "layers", "ops", "pipelines", "training", "data_prep")
_WITHOUT_METHODS = ("models", "layers", "pipelines")  # Theirs are Keras's, or serve only the tasks.


class CallArguments(griffe.Extension):
    """Gives a layer's "Call arguments" the layout of other arguments."""

    def on_class_instance(self, *, cls: griffe.Class, **_: Any) -> None:
        if cls.docstring:
            cls.docstring.value = cls.docstring.value.replace("Call arguments:", "Other Args: Call arguments")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {name: _module_page(name) for name in _MODULES} | {"commands": _commands_page()}
    for name, paragraphs in pages.items():
        files.append(File.generated(config, f"reference/{name}.md", content="\n\n".join(paragraphs)))
    return files


def _module_page(name: str) -> Iterator[str]:
    yield f"# pa.{name}"
    yield inspect.getdoc(getattr(pa, name)) or ""
    for full_name, member in PUBLIC_NAMES.items():
        module, _, public_name = full_name.partition(".")
        if module != name:
            continue
        path = f"{member.__module__}.{member.__name__}".replace("pointasnl_tf.data_prep", "data_prep")
        options = f"heading: {public_name}, toc_label: {public_name}"
        if name in _WITHOUT_METHODS:
            options += ", members: false"
        if inspect.isclass(member) and issubclass(member, Config):
            options += ", merge_init_into_class: false"  # The page of flags lists its settings.
        yield f"::: {path}\n    options: {{{options}}}"


def _commands_page() -> Iterator[str]:
    yield "# Commands and flags"
    yield "In Python, a flag is a keyword argument of the same name, unless another name follows it in brackets."
    for name, command in COMMANDS.items():
        yield f"## {name}"
        yield f"{command.summary} In Python it is `pa.workflows.{command.function}`, with `{command.config.__name__}`."
        yield "\n".join(["```sh", *(f"pointasnl {name} {line}" for line in command.examples), "```"])
        rows = [_flag_row(setting) for setting in command.config.settings().values() if setting.help]
        yield "\n".join(["| Flag | Meaning | Default |", "|---|---|---|", *rows])


def _flag_row(setting: Setting) -> str:
    flag = f"`--{setting.flag}`"
    if setting.name != setting.flag:
        flag += f" (`{setting.name}`)"
    meaning = html.escape(setting.help).replace("*", r"\*")
    if setting.choices:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in setting.choices)}."
    default = "" if setting.default in (None, ()) else f"`{setting.default}`"
    return f"| {flag} | {meaning} | {'Required' if setting.is_required else default} |"
