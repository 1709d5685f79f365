"""Every public name says what it is for, and what each of its arguments means."""

import annotationlib
import inspect
import re

import pytest

import pointasnl_tf as pa
from pointasnl_tf.workflows.settings import Config
from public_names import PUBLIC_NAMES

# The reference lists a configuration's settings as flags. The others take the arguments of their base.
DESCRIBED_ELSEWHERE = (Config, pa.InputError, pa.models.PointASNLSegmenter, pa.models.DeepPointASNLSegmenter)


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_a_docstring_describes_the_arguments_and_no_others(name):
    member = PUBLIC_NAMES[name]
    text = inspect.cleandoc(member.__doc__ or "")
    assert text and not text.startswith(f"{member.__name__}(")  # A dataclass makes that one up.
    if inspect.isclass(member) and issubclass(member, DESCRIBED_ELSEWHERE):
        return
    parameters = inspect.signature(member, annotation_format=annotationlib.Format.STRING).parameters.values()
    named = {each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    assert {each for each in named if not each.startswith("_")} <= listed(text, "Args|Attributes")
    assert listed(text, "Args") <= {each.name for each in parameters}


def listed(text, titles):
    sections = re.findall(rf"^(?:{titles}):\n((?:    .*\n?)+)", text, re.MULTILINE)
    return set(re.findall(r"^    \**(\w+):", "".join(sections), re.MULTILINE))
