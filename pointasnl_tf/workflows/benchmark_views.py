"""How a benchmark's scenes are cropped and shown to the network, by its own defaults, the recipe and the settings."""

import dataclasses
from typing import Any

from pointasnl_tf.data_prep.scene_builder import SceneDefaults
from pointasnl_tf.ops.cells import NETWORK_CELL
from pointasnl_tf.pipelines import Cropping, Encoding, Feature, GridCrops
from pointasnl_tf.pipelines.encoding import STRENGTHS
from pointasnl_tf.workflows.config import DataSettings, ViewSettings


def uses_grid(config: DataSettings, view: str) -> bool:
    """Every view but the original one crops on a grid, whatever the preset's own way."""
    return config.cropping == "grid" or (view != "original" and "cropping" not in config.given)


def scene_view(config: ViewSettings, defaults: SceneDefaults, view: str) -> dict[str, Any]:
    """The `cropping`, `encoding` and `voting` of a `SceneSegmenter`. `view` is a recipe's `scene_view`."""
    is_grid = uses_grid(config, view)
    cropping = _grid(config, defaults, view) if is_grid else _blocks(config, defaults)
    if view == "original":
        frame = config.frame or defaults.frame or ("center" if is_grid else "unit_ball")
        # The original code's blocks of rooms, which alone lie in the unit ball, leave colour at 0 to 255.
        offset, scale = 0.0, 255.0 if frame == "unit_ball" and not (is_grid or defaults.frame) else 1.0
    else:
        frame = config.frame or defaults.frame or ("center" if view == "terrain" and is_grid else "floor")
        offset, scale = defaults.feature_mean, defaults.feature_scale
    names = defaults.features if getattr(config, defaults.feature_setting) else ()
    features = tuple(Feature(name, offset, scale) for name in names)
    if view == "terrain" and is_grid:  # As for the user's own files.
        features = tuple(Feature.strength(each.name) if each.name in STRENGTHS else each for each in features)
        encoding = Encoding(features, frame, NETWORK_CELL / cropping.cell_size, terrain=True)
    elif view == "local_heights" and is_grid:
        encoding = Encoding(features, frame, NETWORK_CELL / cropping.cell_size, local_heights=True)
    else:
        encoding = Encoding(features, frame, height=view != "original")
    return {"cropping": cropping, "encoding": encoding, "voting": "mean" if is_grid else "majority"}


def network_options(defaults: SceneDefaults, cropping: Cropping, encoding: Encoding) -> dict[str, Any]:
    """Search radii suit cells of 0.04 or blocks of up to 2 in the network's units, and grow with them."""
    options: dict[str, Any] = {}
    if isinstance(cropping, GridCrops):
        reach = cropping.cell_size * encoding.scale / NETWORK_CELL
        if defaults.grid_repulsion_radius:
            options["repulsion_radius"] = defaults.grid_repulsion_radius
    else:
        reach = max(cropping.size / 2, 1.0)
    if encoding.frame != "unit_ball":
        options["radii"] = [round(0.1 * 2**level * reach, 6) for level in range(4)]
    return options


def _blocks(config: ViewSettings, defaults: SceneDefaults) -> Cropping:
    changes = {
        name.removeprefix("block_"): value for name, value in config.values("block_size", "block_context").items()
    }
    return dataclasses.replace(defaults.blocks, **changes, **config.values("num_points"))


def _grid(config: ViewSettings, defaults: SceneDefaults, view: str) -> Cropping:
    grid = defaults.original_grid if view == "original" else GridCrops(defaults.original_grid.cell_size, upright=True)
    if view == "original" or "in_radius" in config.given:
        grid = dataclasses.replace(grid, radius=config.in_radius or None)
    return dataclasses.replace(grid, **config.values("cell_size", "num_points"))
