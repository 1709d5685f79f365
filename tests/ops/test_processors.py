"""The kernels under other instruction sets and thread counts, each in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import pointasnl_tf as pa

FOLDER = Path(__file__).parent
INSTRUCTION_SETS = ["baseline", "avx2", "avx512"]


@pytest.mark.parametrize(("name", "threads"), [("baseline", 3), ("avx2", 5), ("avx512", 1)])
def test_kernels(name, threads):
    """The geometry tests demand exact answers, so passing them everywhere means equal results everywhere."""
    if INSTRUCTION_SETS.index(name) > INSTRUCTION_SETS.index(pa.ops.instruction_set()):
        pytest.skip(f"this processor lacks {name}")
    topics = ("sampling", "neighbors", "directions", "grouping", "fused", "bfloat16")
    files = [str(FOLDER / f"test_{topic}.py") for topic in topics]
    script = (
        "import sys, pytest, pointasnl_tf as pa;"
        f"assert pa.ops.instruction_set() == {name!r} and (pa.ops.has_bfloat16() or {name == 'avx512'});"
        "sys.exit(pytest.main(['-q', '-x', '-k', 'not portable', '-p', 'no:cacheprovider', *sys.argv[1:]]))"
    )
    settings = {"POINTASNL_INSTRUCTION_SET": name, "TF_NUM_INTRAOP_THREADS": str(threads)}
    settings["POINTASNL_EMULATE_BFLOAT16"] = "1"
    run = subprocess.run(
        [sys.executable, "-c", script, *files], env=os.environ | settings, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
