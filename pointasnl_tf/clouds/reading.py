"""Reading clouds."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.companions import KITTI_SUFFIX, companion_paths, read_labels
from pointasnl_tf.clouds.formats import FORMATS, arrays, load_function
from pointasnl_tf.clouds.units import Unit
from pointasnl_tf.errors import InputError, NoLabelsError, NoPointsError


class MissingCompanionError(FileNotFoundError, NoLabelsError):
    """The file that should hold a cloud's labels is not there."""


def read(
    path: str | os.PathLike[str],
    label_field: str | None = None,
    columns: Sequence[str] | None = None,
    label_suffix: str | None = None,
    unit: str | None = None,
    up: str | None = None,
) -> PointCloud:
    """Reads LAS, LAZ, E57, PLY, PCD, OFF, OBJ, STL, delimited text, npy, npz, HDF5 or KITTI's bin.

    Args:
        path: The file. Its suffix gives the format.
        label_field: The field that holds the labels. By default it is found by its name.
        columns: Names for the columns of a file that does not name them, such as ("x", "y", "z", "_", "label").
        label_suffix: How the name of a companion file of labels ends, such as "_sem_label.npy".
        unit: "m", "cm", "mm", "km", "in", "ft", "us-ft" or "deg", in place of what the file states.
        up: The axis of a scene that points up, such as "y" or "-y". The coordinates stay as they are.

    Example:
        ```python
        cloud = pa.clouds.read("new.laz")
        print(cloud.xyz.shape, list(cloud.fields))
        ```
    """
    clouds = read_all(path, label_field, columns, label_suffix, unit, up)
    if len(clouds) > 1:
        raise InputError(f"{path}: it holds a stack of {len(clouds):,} clouds, which `clouds.read_all` reads")
    return clouds[0]


def read_all(
    path: str | os.PathLike[str],
    label_field: str | None = None,
    columns: Sequence[str] | None = None,
    label_suffix: str | None = None,
    unit: str | None = None,
    up: str | None = None,
) -> list[PointCloud]:
    """Like `read`, but also takes npy, npz and HDF5 files that hold a (clouds, points, columns) stack.

    Args:
        path: The file.
        label_field: As for `read`.
        columns: As for `read`.
        label_suffix: As for `read`.
        unit: As for `read`.
        up: As for `read`.
    """
    path = Path(path)
    stated_unit = Unit.named(unit) if unit else None
    with naming_file(path):
        clouds = _read_format(path, columns)
        if not clouds or not all(map(len, clouds)):
            raise NoPointsError("it holds no points")
    for cloud in clouds:
        cloud.path, cloud.label_field, cloud.unit = path, label_field, stated_unit or cloud.unit
        cloud.up = up
    if label_suffix or path.suffix.lower() == ".bin":
        clouds = [_with_companion(cloud, path, label_suffix) for cloud in clouds]
    return clouds


def as_cloud(
    cloud: PointCloud | np.ndarray | str | os.PathLike[str], columns: Sequence[str] | None = None
) -> PointCloud:
    """Makes a `PointCloud` of whatever a task takes as one.

    Args:
        cloud: A `PointCloud`, a file's path, or an (N, 3 or more) array.
        columns: Names for the array's columns, as for `read`.
    """
    if isinstance(cloud, PointCloud):
        return cloud
    if isinstance(cloud, str | os.PathLike):
        return read(cloud, columns=columns)
    with naming_file("the array"):
        return arrays.from_array(np.asarray(cloud), columns)


def _read_format(path: Path, columns: Sequence[str] | None) -> list[PointCloud]:
    if path.is_dir():
        raise InputError("it is a folder, not a file")
    if not path.stat().st_size:
        raise NoPointsError("it is empty")
    if (suffix := path.suffix.lower()) not in FORMATS:
        raise InputError(f"{suffix or 'a name without a suffix'} is not supported; these are: {', '.join(FORMATS)}")
    return load_function(FORMATS[suffix].reader)(path, columns)


def _with_companion(cloud: PointCloud, path: Path, label_suffix: str | None) -> PointCloud:
    candidates = companion_paths(path, label_suffix or KITTI_SUFFIX)
    companion = next(filter(Path.is_file, candidates), None)
    if companion is None and label_suffix:
        names = " or ".join(dict.fromkeys(candidate.name for candidate in candidates))
        raise MissingCompanionError(f"{path}: its labels are missing; `label_suffix` puts them beside it, in {names}")
    if companion is None:
        return cloud
    with naming_file(companion):
        fields = read_labels(companion)
        if len(fields["label"]) != len(cloud):
            raise InputError(f"it has {len(fields['label']):,} labels for the {len(cloud):,} points of {path.name}")
    cloud = cloud.with_fields(**fields)
    cloud.label_field = "label"
    return cloud


@contextmanager
def naming_file(name: Path | str) -> Iterator[None]:
    """Names the file in any error. The formats' libraries answer a damaged file with errors of every type."""
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise type(error)(f"{name}: {error.strerror}") from error
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error
    except ValueError as error:
        raise InputError(f"{name}: {error}") from error
    except MemoryError as error:
        raise InputError(f"{name}: it claims more points than fit in memory") from error
    except Exception as error:
        raise InputError(f"{name}: it is cut off or damaged ({type(error).__name__}: {error})") from error
