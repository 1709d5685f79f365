"""Positions that take no memory until all of them are asked for."""

from collections.abc import Callable

import numpy as np

Rows = np.ndarray | slice


class LazyPositions:
    """Stands for a float64 (N, 3) array, whose rows `decode` works out from a more compact form."""

    def __init__(self, count: int, decode: Callable[[Rows], np.ndarray]) -> None:
        self.shape, self._decode = (count, 3), decode
        self._whole: np.ndarray | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Rows) -> np.ndarray:
        return self._decode(rows) if self._whole is None else self._whole[rows]

    @property
    def is_untouched(self) -> bool:
        """Whether nobody has had the chance to change them."""
        return self._whole is None

    def whole(self) -> np.ndarray:
        """Always the same array, so that changes to it last."""
        if self._whole is None:
            self._whole = self._decode(slice(None))
        return self._whole


Positions = np.ndarray | LazyPositions
