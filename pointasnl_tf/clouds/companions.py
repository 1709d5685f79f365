"""Labels that lie in a file of their own."""

import re
from pathlib import Path

import numpy as np

from pointasnl_tf.clouds.formats import arrays, ply, text
from pointasnl_tf.errors import InputError

KITTI_SUFFIX = ".label"


def companion_paths(path: Path, label_suffix: str) -> list[Path]:
    """Where labels may lie: for `a_vert.npy` in `a_vert<suffix>` or `a<suffix>`, beside it or in ../labels."""
    stems = dict.fromkeys([path.stem, re.sub(r"[_.-][A-Za-z]+$", "", path.stem)])
    folders = [path.parent, path.absolute().parent.parent / "labels"]
    return [each for folder in folders for stem in stems if (each := folder / f"{stem}{label_suffix}") != path]


def read_labels(path: Path) -> dict[str, np.ndarray]:
    """The field `label`, and for SemanticKITTI also `instance`."""
    match path.suffix.lower():
        case ".label":
            halves = np.fromfile(path, "<u2", path.stat().st_size // 4 * 2).reshape(-1, 2)
            return {"label": halves[:, 0], "instance": halves[:, 1]}
        case ".npy":
            labels = np.array(arrays.map_npy(path))
            columns = list(labels.reshape(len(labels), -1).T)
        case ".ply":
            columns = [cloud.labels for cloud in ply.read(path)]
        case _:
            columns = text.parse(text.scan(path, ("label",)))
    if len(columns) != 1:
        raise InputError(f"a file of labels has one column, not {len(columns)}")
    return {"label": columns[0]}
