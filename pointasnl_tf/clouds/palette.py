"""A fixed colour for each class id, so that pictures and files of different clouds agree."""

import numpy as np
from numpy.typing import ArrayLike

# The first ten suit LAS classes: 2 is ground, 3 to 5 vegetation, 6 buildings and 9 water.
_PALETTE = np.frombuffer(
    bytes.fromhex(
        "4e79a7 9a9aa6 c2a06b c5e063 62b851 1d6b3c d9483b 8e5bb5 f2c12e 3aa8e0"
        "f28e2b 17becf e377c2 6b4226 2b3a8f ff9d9a 7f7f1f a0e0cf 8c1d52 c9b3e6"
        "00857a ffd9a0 404040 b5d0f0 d400a8 7a9e7e b35900 5c5cff e6e65c 5e2b6b"
        "00d68f"
    ),
    np.uint8,
).reshape(-1, 3)


def class_colors(ids: ArrayLike) -> np.ndarray:
    """The colours that classes are drawn in. They repeat every 31 ids, each time in one of three shades.

    Args:
        ids: Class ids, of any shape.

    Returns:
        uint8 (..., 3)
    """
    lap, place = np.divmod(np.asarray(ids, np.int64), len(_PALETTE))
    shades = np.stack([_PALETTE, _PALETTE // 5 * 3, _PALETTE // 2 + 127])
    return shades[lap % 3, place]
