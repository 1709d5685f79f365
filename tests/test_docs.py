"""The manual's commands parse, its snippets name what exists, and its links lead somewhere."""

import functools
import re
import shlex
from pathlib import Path

import pytest

import pointasnl_tf as pa
from pointasnl_tf.experiments.commands import COMMANDS
from pointasnl_tf.experiments.flags import Flags

ROOT = Path(__file__).parents[1]
TEXTS = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
HELP_EXAMPLES = [f"pointasnl {name} {line}" for name, command in COMMANDS.items() for line in command.examples]
EXAMPLES = "\n".join([*TEXTS.values(), *HELP_EXAMPLES])
# A line with the placeholder NAME stands for many.
LINES = sorted({line for line in re.findall(r"^ *pointasnl (\w+ +--.*)", EXAMPLES, re.MULTILINE) if "NAME" not in line})


@pytest.mark.parametrize("line", LINES)
def test_a_command_has_the_flags_that_it_is_shown_with(line):
    name, *arguments = shlex.split(line, comments=True)
    assert len(Flags(name, COMMANDS[name].config).parse(arguments).given) == sum(
        argument.startswith("--") for argument in arguments
    )


def test_every_name_below_pa_exists():
    names = set(re.findall(r"\bpa\.(\w+(?:\.\w+)+)", EXAMPLES))
    assert len(names) > 30
    for name in names:
        functools.reduce(getattr, name.split("."), pa)


@pytest.mark.parametrize("page", TEXTS, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```", "", TEXTS[page], flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = (page.parent / file).resolve() if file else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", TEXTS.get(target, ""), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
