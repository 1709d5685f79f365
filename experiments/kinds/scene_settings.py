"""How each scene benchmark is cropped and shown to the network, under each recipe."""

from typing import Any

from pointasnl_tf.clouds import COLOR
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.pipelines import Blocks, Cropping, Encoding, Feature, GridCrops
from pointasnl_tf.pipelines.encoding import NETWORK_CELL


def uses_grid(flags: Flags, recipe: str) -> bool:
    """Every recipe but the release's crops on a grid, whatever the preset's own way."""
    return flags.cropping == "grid" or (recipe not in (None, "release") and "cropping" not in flags.typed)


def task_settings(flags: Flags, recipe: str) -> dict[str, Any]:
    """The `cropping`, `encoding` and `voting` of a `SceneSegmenter`."""
    is_lidar, is_modern = flags.dataset == "semantic_kitti", recipe != "release"
    cropping = _grid(flags, is_lidar, is_modern) if uses_grid(flags, recipe) else _blocks(flags, is_lidar)
    is_grid = isinstance(cropping, GridCrops)
    frame = "sensor" if is_lidar else "floor" if is_modern else "center" if is_grid else "unit_ball"
    names: tuple[str, ...]
    if is_lidar:
        names, offset, scale = ("intensity",) if flags.with_remission else (), 0.3, 5.0
    else:
        names, offset, scale = COLOR if flags.with_rgb else (), 0.5, 4.0
    frame = flags.frame or frame
    if not is_modern:  # The release's blocks, which alone lie in the unit ball, leave colour at 0 to 255.
        offset, scale = 0.0, 255.0 if frame == "unit_ball" and not (is_lidar or is_grid) else 1.0
    features = tuple(Feature(name, offset, scale) for name in names)
    if recipe == "quick" and is_grid:  # As for the user's own files.
        encoding = Encoding(features, frame, NETWORK_CELL / cropping.cell_size, local_heights=True)
    else:
        encoding = Encoding(features, frame, height=is_modern)
    return {"cropping": cropping, "encoding": encoding, "voting": flags.voting or ("mean" if is_grid else "majority")}


def network_settings(flags: Flags, cropping: Cropping, encoding: Encoding) -> dict[str, Any]:
    """Radii suit cells of 0.04 or blocks of up to 2 in the network's units, and grow with them."""
    is_grid = isinstance(cropping, GridCrops)
    if isinstance(cropping, GridCrops):
        reach = cropping.cell_size * encoding.scale / NETWORK_CELL
    else:
        reach = max(cropping.size / 2, 1.0)
    settings = {} if encoding.frame == "unit_ball" else {"reach": reach}
    return settings | ({"repulsion_radius": 0.2} if is_grid and flags.dataset == "semantic_kitti" else {})


def _blocks(flags: Flags, is_lidar: bool) -> Blocks:
    given = flags.given(size="block_size", context="block_context", num_points="num_point")
    settings: dict[str, Any] = {"size": 10.0} if is_lidar else {"min_occupancy": 0.02}
    return Blocks(**settings | given)


def _grid(flags: Flags, is_lidar: bool, is_modern: bool) -> GridCrops:
    settings: dict[str, Any] = {"cell_size": 0.06 if is_lidar else 0.04}
    if is_modern:
        settings["upright"] = True
    else:
        settings |= {"centers": "uniform", "buffer": 1024} if is_lidar else {"center_noise": 0.35}
    if not is_modern or "in_radius" in flags.typed:
        settings["radius"] = flags.in_radius or None
    return GridCrops(**settings | flags.given(cell_size="first_subsampling_dl", num_points="num_point"))
