"""Files of named arrays: npz and HDF5. Only the arrays that belong to the cloud are read."""

import functools
import math
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.formats.arrays import check_shape, from_array
from pointasnl_tf.clouds.formats.columns import axis_names, from_columns, has_axes
from pointasnl_tf.clouds.formats.limits import MAX_COLUMNS, check_expansion, check_width
from pointasnl_tf.errors import InputError

_POINT_ARRAYS = ("xyz", "points", "point", "pos", "positions", "coord", "coords", "vertices", "point_cloud", "data")


class _Stored(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]


def read_npz(path: Path, columns: Sequence[str] | None) -> list[PointCloud]:
    with zipfile.ZipFile(path) as archive:

        def load(name: str) -> np.ndarray:
            with archive.open(name) as file:
                return np.lib.format.read_array(file, allow_pickle=False)

        stored = {}
        for name in filter(lambda name: name.endswith(".npy"), archive.namelist()):
            with archive.open(name) as file:
                is_first_version = np.lib.format.read_magic(file) == (1, 0)
                read_header = (
                    np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
                )
                shape, _, dtype = read_header(file)
            stored[name.removesuffix(".npy")] = _Stored(shape, dtype, functools.partial(load, name))
        return _read_clouds(stored, columns, path.stat().st_size)


def read_hdf5(path: Path, columns: Sequence[str] | None) -> list[PointCloud]:
    with h5py.File(path, "r", locking=False) as file:
        stored = {}
        for key in hdf5_datasets(file):
            if (name := key.rpartition("/")[2]) in stored:
                raise InputError(f"several of its groups hold {name!r}; save each cloud in a file of its own")
            stored[name] = _Stored(file[key].shape, file[key].dtype, functools.partial(_load_dataset, file[key]))
        return _read_clouds(stored, columns, path.stat().st_size)


def hdf5_datasets(file: h5py.File) -> list[str]:
    """The paths of a file's arrays. It refuses those that stand for other files, which would give their bytes or 0."""
    links: dict[str, object] = {}
    file.visititems_links(links.__setitem__)
    keys = [key for key, link in links.items() if isinstance(link, h5py.HardLink)]
    keys = [key for key in keys if isinstance(file[key], h5py.Dataset) and file[key].shape]
    elsewhere = [key for key, link in links.items() if isinstance(link, h5py.ExternalLink)]
    elsewhere += [key for key in keys if file[key].is_virtual or file[key].external]
    if elsewhere:
        raise InputError(f"its {elsewhere[0]!r} is virtual or lies in another file; save a copy that holds the values")
    return keys


def _load_dataset(dataset: h5py.Dataset) -> np.ndarray:
    if dataset.chunks:
        counts = (math.ceil(size / chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
        is_written = dataset.id.get_num_chunks() >= math.prod(counts)
        check_expansion(math.prod(dataset.chunks), dataset.file.id.get_filesize())  # A chunk is unpacked whole.
    else:
        is_written = dataset.id.get_storage_size() >= dataset.nbytes
    if not is_written:
        raise InputError(f"its {dataset.name!r} was never written in full")
    return dataset[()]


def _read_clouds(stored: Mapping[str, _Stored], columns: Sequence[str] | None, file_size: int) -> list[PointCloud]:
    """One array holds the points, or a stack of clouds, and the others of its length become fields."""
    stored = {name: array for name, array in stored.items() if array.shape}
    main = axis_names(stored)[0] if has_axes(stored) else _point_array(stored)
    shape = stored[main].shape
    check_shape(shape, stored[main].dtype)
    used = {name: array for name, array in stored.items() if name == main or _is_field(array, shape)}
    check_width(sum(math.prod(array.shape[max(len(shape) - 1, 1) :]) for array in used.values()))
    check_expansion(
        sum(math.prod(each.shape) * math.ceil(each.dtype.itemsize / 8) for each in used.values()), file_size
    )
    arrays = {name: array.load() for name, array in used.items()}
    if has_axes(stored):
        return [from_columns(arrays)]
    points = arrays.pop(main)
    if points.ndim < 3:
        return [from_array(points, columns).with_fields(**arrays)]
    clouds = []
    for index, rows in enumerate(points):
        own = {name: np.atleast_1d(array[index]) for name, array in arrays.items()}
        own = {name: values.repeat(len(rows)) if values.size == 1 else values for name, values in own.items()}
        clouds.append(from_array(rows, columns).with_fields(**own))
    return clouds


def _point_array(stored: Mapping[str, _Stored]) -> str:
    tables = [
        name for name, each in stored.items() if each.dtype.names or (len(each.shape) > 1 and each.shape[-1] >= 3)
    ]
    known = [name for usual in _POINT_ARRAYS for name in tables if name.lower() == usual]
    if not known and len(tables) != 1:
        found = ", ".join(f"{name} ({array.dtype})" for name, array in stored.items())
        raise InputError(f"it is unclear which array holds the points; call it xyz. Found: {found}")
    return (known or tables)[0]


def _is_field(array: _Stored, points_shape: tuple[int, ...]) -> bool:
    """Whether an array has a value or a row for each point, or in a stack one value for each cloud."""
    if array.dtype.names or array.dtype.hasobject:
        return False
    rows = points_shape[: max(len(points_shape) - 1, 1)]
    if len(rows) == 2 and array.shape in (rows[:1], (rows[0], 1)):
        return True
    row = array.shape[len(rows) :]
    return array.shape[: len(rows)] == rows and len(row) <= 1 and math.prod(row) < MAX_COLUMNS
