"""Imports point one way."""

import ast
import re
from pathlib import Path

import pytest

from pointasnl_tf import internals

ROOT = Path(__file__).parents[1]
# A package may import those of a lower rank, and none of its own rank.
RANKS = {
    **dict.fromkeys(("choices", "errors", "internals", "kernels", "messages"), -1),
    "clouds": 0,
    "ops": 0,
    "layers": 1,
    "models": 2,
    "pipelines": 2,
    "training": 3,
    "tasks": 4,
    "data_prep": 5,
    "workflows": 6,
    "experiments": 7,
}


def imports(package):
    """(file, dotted name) for every import in a package, also those within functions."""
    folder = ROOT / package if (ROOT / package).is_dir() else ROOT / "pointasnl_tf" / package
    for path in sorted(folder.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                yield from ((path.name, f"{node.module}.{alias.name}") for alias in node.names)


def test_every_package_has_a_rank():
    assert {path.parent.name for path in ROOT.glob("pointasnl_tf/*/__init__.py")} <= RANKS.keys()


@pytest.mark.parametrize("package", [name for name, rank in RANKS.items() if rank >= 0])
def test_a_package_imports_only_those_below_it(package):
    ours = [(file, name.split(".")) for file, name in imports(package) if name.startswith("pointasnl_tf")]
    assert ours
    for file, parts in ours:
        target = parts[1] if len(parts) > 1 else "workflows"  # The whole library holds all up to that one.
        assert target == package or RANKS[target] < RANKS[package], f"{package}/{file} imports {'.'.join(parts)}"


def test_clouds_need_no_tensorflow():
    assert not [pair for pair in imports("clouds") if pair[1].startswith(("tensorflow", "keras"))]


def test_private_names_of_keras_and_tensorflow_lie_in_one_module():
    private = re.compile(r"tensorflow\.python|__internal__|keras\.src|(?<!self)(?<!cls)\._(?!_|replace|exit)[a-z]")
    sources = [
        path for folder in ("pointasnl_tf", "data_prep", "experiments") for path in (ROOT / folder).rglob("*.py")
    ]
    users = {path.name for path in sources if private.search(path.read_text(encoding="utf-8"))}
    assert users - {"cloud.py", "ply_header.py", "prepared.py"} == {"internals.py"}  # These use their own class's.


def test_a_private_name_that_has_vanished_is_an_error(monkeypatch):
    monkeypatch.setattr(internals.FusedAdam, "_renamed_since", lambda self: None, raising=False)
    with pytest.raises(ImportError, match="relies on _renamed_since"):
        internals._check_still_there()


def test_the_library_does_not_print():
    sources = [path for folder in ("pointasnl_tf", "data_prep") for path in (ROOT / folder).rglob("*.py")]
    printing = {
        path.name
        for path in sources
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and re.match(r"print\((?!line, file=file)", ast.unparse(node))
    }
    assert printing == {"messages.py"}
