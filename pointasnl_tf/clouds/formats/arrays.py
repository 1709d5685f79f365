"""NumPy arrays, and the files that hold them: npy, npz, HDF5 and KITTI's bin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.formats.columns import (
    check_numbers,
    from_columns,
    has_axes,
    record_columns,
    to_columns,
    to_records,
)
from pointasnl_tf.clouds.formats.layouts import name_columns
from pointasnl_tf.clouds.formats.limits import check_limit
from pointasnl_tf.clouds.formats.numbers import narrowed

_POINT_ARRAYS = ("xyz", "points", "point", "pos", "positions", "coord", "coords", "vertices", "point_cloud", "data")


@dataclass(frozen=True)
class ArraySource:
    dtypes: dict[str, np.dtype]
    has_names: bool


def from_array(array: np.ndarray, columns: Sequence[str] | None = None) -> PointCloud:
    """From an (N, C) array of numbers, or an (N,) array with named fields."""
    if array.dtype.names and array.ndim == 1:
        named = record_columns(array)
    elif array.ndim == 1:
        raise ValueError("it has one value a row, so it is no cloud; if these are labels, give --label_suffix")
    elif array.ndim != 2 or array.dtype.kind not in "iuf":
        raise ValueError(f"a cloud is an array of numbers of shape (N, 3 or more), not {array.dtype} {array.shape}")
    elif 3 <= len(array) <= 10 and array.shape[1] > 32:
        raise ValueError(f"its shape {array.shape} has a column for each point; transpose it")
    else:
        named = name_columns(list(array.T), columns)
    dtypes = {name: values.dtype for name, values in named.items()}
    return from_columns(named, source=ArraySource(dtypes, has_names=bool(array.dtype.names)))


def load_npy(path: Path) -> np.ndarray:
    mapped = np.lib.format.open_memmap(path, "r")  # Checks the header against the file's size, and never unpickles.
    check_limit(max(mapped.shape, default=0))
    return np.array(mapped)


def read_npy(path: Path, columns: Sequence[str] | None) -> list[PointCloud]:
    array = load_npy(path)
    return [from_array(each, columns) for each in (array if array.ndim == 3 else [array])]


def read_npz(path: Path, columns: Sequence[str] | None) -> list[PointCloud]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        return _from_arrays(dict(archive), columns)


def read_hdf5(path: Path, columns: Sequence[str] | None) -> list[PointCloud]:
    import h5py  # Slow to import.

    arrays = {}

    def collect(key: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            check_limit(max(item.shape))
            name = key.rpartition("/")[2]
            if name in arrays:
                raise ValueError(f"several of its groups hold {name!r}; save each cloud in a file of its own")
            arrays[name] = item[()]

    with h5py.File(path, "r") as file:
        file.visititems(collect)
    return _from_arrays(arrays, columns)


def read_bin(path: Path, columns: Sequence[str] | None) -> PointCloud:
    names = columns or ("x", "y", "z", "intensity")
    num_points, rest = divmod(path.stat().st_size, 4 * len(names))
    check_limit(num_points)
    rows = np.fromfile(path, "<f4", num_points * len(names)).reshape(num_points, len(names))
    if rest or (not columns and (rows[:, 3] < 0).any()):  # With another width, coordinates land in that column.
        raise ValueError(f"it is cut off, or its rows are not float32 {','.join(names)}; name others with --columns")
    return from_columns(name_columns(list(rows.T), names))


def write_npy(path: Path, cloud: PointCloud) -> None:
    """A plain (N, C) array if the cloud came from one, and otherwise an array with named fields."""
    source = cloud.source if isinstance(cloud.source, ArraySource) else None
    columns = to_columns(cloud, like=source.dtypes if source else None)
    if source and not source.has_names:
        check_numbers(columns)
        dtype = np.result_type(np.float32, *source.dtypes.values())
        array = np.column_stack([narrowed(values, dtype) for values in columns.values()])
    else:
        array = to_records(columns)
    with path.open("wb") as file:
        np.save(file, array, allow_pickle=False)


def _from_arrays(arrays: Mapping[str, np.ndarray], columns: Sequence[str] | None) -> list[PointCloud]:
    """One array holds the points, or a stack of clouds, and the others of its length become fields."""
    arrays = {name: array for name, array in arrays.items() if np.ndim(array)}
    if has_axes(arrays):
        length = max(map(len, arrays.values()))
        return [from_columns({name: array for name, array in arrays.items() if len(array) == length})]
    tables = [name for name, array in arrays.items() if array.dtype.names or (array.ndim > 1 and array.shape[-1] >= 3)]
    known = [name for usual in _POINT_ARRAYS for name in tables if name.lower() == usual]
    if not known and len(tables) != 1:
        raise ValueError(f"it is unclear which array holds the points; call it xyz. Found: {', '.join(arrays)}")
    points = arrays.pop((known or tables)[0])
    others = {name: array for name, array in arrays.items() if len(array) == len(points) and not array.dtype.names}
    if points.ndim < 3:
        fields = {name: array for name, array in others.items() if array.ndim <= 2}
        return [from_array(points, columns).with_fields(**fields)]
    clouds = []
    for index, rows in enumerate(points):
        own = {name: np.atleast_1d(array[index]) for name, array in others.items()}
        own = {name: values.repeat(len(rows)) if values.size == 1 else values for name, values in own.items()}
        clouds += _from_arrays(own | {"xyz": rows}, columns)
    return clouds
