"""One module for each file format, and the table from a suffix to its reader and writer.

A reader takes (path, columns) and returns a list of clouds, and a writer takes (path, cloud). Their errors give the
cause; `clouds.read` and `clouds.write` add the file's name.
"""

import pkgutil
from collections.abc import Callable
from typing import NamedTuple


class Format(NamedTuple):
    """Functions as `module:name`. They are imported on first use, since their libraries are slow to import."""

    reader: str
    writer: str | None = None
    holds_predictions: bool = True


LAS_SUFFIXES = (".las", ".laz")
FORMATS = {
    **dict.fromkeys(LAS_SUFFIXES, Format("las:read", "las_writing:write")),
    ".ply": Format("ply:read", "ply:write"),
    ".pcd": Format("pcd:read", "pcd:write"),
    **dict.fromkeys((".txt", ".xyz", ".csv", ".tsv", ".asc"), Format("text:read", "text_writing:write")),
    ".pts": Format("text:read", "text_writing:write_pts", holds_predictions=False),
    ".npy": Format("arrays:read_npy", "arrays:write_npy"),
    ".npz": Format("archives:read_npz"),
    **dict.fromkeys((".h5", ".hdf5"), Format("archives:read_hdf5")),
    ".bin": Format("raw_floats:read"),
    ".e57": Format("e57:read"),
    ".off": Format("off:read"),
    ".obj": Format("obj_and_stl:read_obj"),
    ".stl": Format("obj_and_stl:read_stl"),
}
READABLE = tuple(FORMATS)
WRITABLE = tuple(suffix for suffix, each in FORMATS.items() if each.writer)


def load_function(name: str) -> Callable:
    """The reader or writer that a `Format` names."""
    return pkgutil.resolve_name(f"{__name__}.{name}")
