"""Many scenes in a temporary file that is mapped into memory, so that a crop reads only its own points."""

import contextlib
import os
import tempfile
from collections.abc import Iterable
from typing import IO

import numpy as np
import tensorflow as tf

from pointasnl_tf.pipelines.scene import Scene
from pointasnl_tf.pipelines.tile_index import TileIndex


class SceneStore:
    """Scenes for tf.data to crop. They may exceed memory: the system keeps what fits and reads the rest on demand.

    The files have no name, so they are gone with the last dataset that uses them, however the process ends.

    Args:
        scenes: At least one, each with labels and at least one point.
        folder: Where the files lie, by default the system's temporary folder. They take 16 + 4 C bytes a point.
    """

    def __init__(self, scenes: Iterable[Scene], folder: str | os.PathLike[str] | None = None) -> None:
        shapes = []
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in range(4)]
            for index, features, labels in scenes:
                arrays = (index.points, index.boxes, features, labels)
                for file, array in zip(files, arrays, strict=True):
                    _write(file, np.asarray(array), folder)
                shapes.append((len(index.points), len(index.boxes)))
            (num_points, num_boxes), channels = np.sum(shapes, axis=0), features.shape[1]
            self._points = _mapped(files[0], tf.float32, num_points, 3)
            self._boxes = _mapped(files[1], tf.float32, num_boxes, 6)
            self._features = _mapped(files[2], tf.float32, num_points, channels)
            self._labels = _mapped(files[3], tf.int32, num_points)
        self.sizes = np.array(shapes, np.int32)[:, 0]
        self._sizes = tf.constant(self.sizes)
        self._starts = tf.constant(np.cumsum(shapes, axis=0) - shapes, tf.int64)

    def __len__(self) -> int:
        return len(self.sizes)

    def scene(self, number: tf.Tensor) -> Scene:
        first_point, first_box = tf.unstack(tf.gather(self._starts, number))
        index = TileIndex(self._points, self._boxes, tf.gather(self._sizes, number), first_point, first_box)
        return Scene(index, self._features, self._labels)

    def labels(self, number: int) -> np.ndarray:
        """A scene's class indices."""
        first = self._starts[number, 0]
        return self._labels[first : first + self.sizes[number]].numpy()

    def class_counts(self) -> np.ndarray:
        """(scenes, classes) numbers of points."""
        size = int(tf.reduce_max(self._labels)) + 2
        return np.array([np.bincount(self.labels(number) + 1, minlength=size)[1:] for number in range(len(self))])


def _write(file: IO[bytes], array: np.ndarray, folder: str | os.PathLike[str] | None) -> None:
    try:
        file.write(array.tobytes())
        file.flush()
    except OSError as error:
        place = folder or f"{tempfile.gettempdir()} (set TMPDIR to choose another folder)"
        raise OSError(f"The scenes cannot be laid out for cropping in {place}: {error.strerror}") from error


def _mapped(file: IO[bytes], dtype: tf.DType, *shape: int) -> tf.Tensor:
    if 0 in shape:
        return tf.zeros(shape, dtype)
    # Any other way to a tensor copies the array.
    return tf.experimental.dlpack.from_dlpack(np.memmap(file, dtype.as_numpy_dtype, "r+", shape=shape).__dlpack__())
