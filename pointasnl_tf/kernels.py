"""Which compiled kernels are installed, and which of them this processor runs. It needs no TensorFlow."""

import ctypes
import functools
import importlib.util
import os
from pathlib import Path

NOT_INSTALLED = (
    "pointasnl-tf was installed without its compiled kernels, so it runs on the portable ops, which are 2 to 14 times "
    "slower on a CPU. On Linux or macOS, install a C++ compiler and then pointasnl-tf again."
)
_ENTRY_NAME = "libpointasnl_ops.so"


@functools.cache
def library_files() -> list[Path]:
    """The file that a process must load to get the compiled ops, then the files that must lie beside it.

    The list is empty if the package was installed without a compiler.
    """
    package = importlib.util.find_spec("pointasnl_tf.ops")  # Importing it would import TensorFlow.
    folders = list(package.submodule_search_locations or ()) if package else []
    if other_build := os.environ.get("POINTASNL_LIBRARY_DIR"):  # Such as the one with sanitizers.
        folders = [other_build]
    for folder in map(Path, folders):
        if (entry := folder.resolve() / _ENTRY_NAME).exists():
            return [entry, *sorted(entry.parent.glob("libpointasnl_ops_*.so"))]
    return []


@functools.cache
def instruction_set() -> str | None:
    """The kernels in use: "avx512", "avx2" or "baseline", or None if there are none.

    POINTASNL_INSTRUCTION_SET can ask for a slower one.
    """
    if not library_files():
        return None
    ask = ctypes.CDLL(str(library_files()[0])).pointasnl_instruction_set
    ask.restype = ctypes.c_char_p
    return ask().decode()


@functools.cache
def has_bfloat16() -> bool:
    """Whether the kernels can multiply in bfloat16 here, which takes AVX512-BF16."""
    if not library_files():
        return False
    ask = loaded_build().pointasnl_has_bfloat16
    ask.restype = ctypes.c_bool
    return ask()


@functools.cache
def loaded_build() -> ctypes.CDLL:
    return ctypes.CDLL(str(library_files()[0].with_stem(f"libpointasnl_ops_{instruction_set()}")))


def describe() -> str:
    if not library_files():
        return "ops: portable, since there was no C++ compiler at installation"
    return f"ops: compiled for {instruction_set()}, {'with' if has_bfloat16() else 'without'} bfloat16"
