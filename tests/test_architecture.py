"""Imports point one way."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A package may import those of a lower rank, and none of its own rank.
RANKS = {
    "errors": -1,
    "clouds": 0,
    "ops": 0,
    "layers": 1,
    "models": 2,
    "pipelines": 2,
    "training": 3,
    "tasks": 4,
    "data_prep": 5,
    "experiments": 6,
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
        target = parts[1] if len(parts) > 1 else "data_prep"  # The whole library holds all up to that one.
        assert target == package or RANKS[target] < RANKS[package], f"{package}/{file} imports {'.'.join(parts)}"


def test_clouds_need_no_tensorflow():
    assert not [pair for pair in imports("clouds") if pair[1].startswith(("tensorflow", "keras"))]
