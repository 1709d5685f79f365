"""NumPy arrays, and the npy files that hold one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.formats.columns import check_numbers, from_columns, record_columns, to_columns, to_records
from pointasnl_tf.clouds.formats.layouts import name_columns
from pointasnl_tf.clouds.formats.limits import MAX_CLOUDS, check_limit, check_width
from pointasnl_tf.clouds.formats.numbers import narrowed
from pointasnl_tf.errors import InputError


@dataclass(frozen=True)
class ArraySource:
    dtypes: dict[str, np.dtype]
    has_names: bool


def from_array(array: np.ndarray, columns: Sequence[str] | None = None) -> PointCloud:
    """From an (N, C) array of numbers, or an (N,) array with named fields."""
    if array.dtype.names and array.ndim == 1:
        named = record_columns(array)
    elif array.ndim == 1:
        raise InputError("it has one value a row, so it is no cloud; if these are labels, give `label_suffix`")
    elif array.ndim != 2 or array.dtype.kind not in "iuf":
        raise InputError(f"a cloud is an array of numbers of shape (N, 3 or more), not {array.dtype} {array.shape}")
    else:
        check_shape(array.shape, array.dtype)
        named = name_columns(list(array.T), columns)
    dtypes = {name: values.dtype for name, values in named.items()}
    return from_columns(named, source=ArraySource(dtypes, has_names=bool(array.dtype.names)))


def check_shape(shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuses a cloud, or a stack of clouds, that is past the limits."""
    if len(shape) == 2 and 3 <= shape[0] <= 10 and shape[1] > 32:
        raise InputError(f"its shape {shape} has a column for each point; transpose it")
    if len(shape) == 3 and shape[0] > MAX_CLOUDS:
        raise InputError(f"it claims {shape[0]:,} clouds, and the limit is {MAX_CLOUDS:,} a file")
    check_limit(max(shape, default=0))
    check_width(shape[-1] if len(shape) > 1 else dtype.itemsize // 8)


def map_npy(path: Path) -> np.memmap:
    return np.lib.format.open_memmap(path, "r")  # Checks the header against the file's size, and never unpickles.


def read_npy(path: Path, columns: Sequence[str] | None) -> list[PointCloud]:
    mapped = map_npy(path)
    check_shape(mapped.shape, mapped.dtype)
    array, columns = np.array(mapped), _trailing_names(path, mapped.offset + mapped.nbytes) or columns
    return [from_array(each, columns) for each in (array if array.ndim == 3 else [array])]


def write_npy(path: Path, cloud: PointCloud) -> None:
    """A plain (N, C) array if the cloud came from one, and otherwise an array with named fields.

    A plain array is followed by a second that names its columns, which `numpy.load` passes over.
    """
    source = cloud.source if isinstance(cloud.source, ArraySource) else None
    columns = to_columns(cloud, like=source.dtypes if source else None)
    if source and not source.has_names:
        check_numbers(columns)
        dtype = np.result_type(np.float32, *source.dtypes.values())
        arrays = [np.column_stack([narrowed(values, dtype) for values in columns.values()]), np.array(list(columns))]
    else:
        arrays = [to_records(columns)]
    with path.open("wb") as file:
        for array in arrays:
            np.save(file, array, allow_pickle=False)


def _trailing_names(path: Path, start: int) -> list[str] | None:
    if start == path.stat().st_size:
        return None
    with path.open("rb") as file:
        file.seek(start)
        names = np.lib.format.read_array(file, allow_pickle=False)
    if names.dtype.kind != "U" or names.ndim != 1:
        raise InputError("it holds several arrays, one after the other; save each in a file of its own")
    return names.tolist()
