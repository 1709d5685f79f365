"""Installing and running where there is no compiler."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pointasnl_tf.experiments.main import main

SOURCES = Path(__file__).parents[2] / "tf_ops"
SCRIPT = """
import numpy as np, pointasnl_tf as pa
from pointasnl_tf.experiments.main import main
main(["--version"])
points = np.float32([[[0, 0, 0], [1, 0, 0], [3, 0, 0]]])
assert pa.ops.farthest_point_sample(points, 2).numpy().tolist() == [[0, 2]]
network = pa.models.PyramidSegmenter(2, 0, (4, 4), ("p", "p"), (2,))
network.compile("sgd", pa.training.CrossEntropy())
assert np.isfinite(network.fit(points, np.int32([[0, 1, 1]]), verbose=0).history["loss"]).all()
with pa.ops.use("compiled"):
    pass
"""


def test_the_version_names_the_ops(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith("ops: compiled for ")


def test_the_portable_ops_train_after_one_message_also_on_one_thread(tmp_path):
    settings = os.environ | {"POINTASNL_LIBRARY_DIR": str(tmp_path), "TF_NUM_INTEROP_THREADS": "1"}
    run = subprocess.run([sys.executable, "-c", SCRIPT], env=settings, capture_output=True, text=True, timeout=200)
    messages, _, traceback = run.stderr.partition("Traceback")
    assert "ops: portable" in run.stdout and messages.count("without its compiled kernels") == 1
    assert "InputError: pointasnl-tf was installed without" in traceback


@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not on the PATH")
@pytest.mark.parametrize("has_broken_compiler", [False, True])
def test_a_missing_compiler_is_no_error_but_a_broken_one_is(tmp_path, has_broken_compiler):
    (tmp_path / "make").symlink_to(shutil.which("make"))
    if has_broken_compiler:
        (tmp_path / "c++").symlink_to(shutil.which("false"))
    command = [shutil.which("cmake"), "-S", SOURCES, "-B", tmp_path / "build"]
    run = subprocess.run(command, env={"PATH": str(tmp_path), "CXX": "g++ -pthread"}, capture_output=True, text=True)
    assert (run.returncode != 0) == has_broken_compiler
    assert ("no C++ compiler" in run.stderr) != has_broken_compiler
