"""Top-down maps of a raster, with map coordinates."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pointasnl_tf.clouds.palette import class_colors
from pointasnl_tf.training.reports import new_figure, save_figure
from pointasnl_tf.workflows.reporting.raster import CLASS, Raster

_PANEL_INCHES = 8.0
_MAX_LEGEND_ENTRIES = 40
# What needs no attention is pale.
_STYLES: dict[str, dict[str, Any]] = {
    "confidence": {"cmap": "magma", "vmin": 0.5, "vmax": 1.0},
    "errors": {"cmap": "magma_r", "vmin": 0.0, "vmax": 1.0},
}
_NUMBER_STYLE: dict[str, Any] = {"color": "white", "bbox": {"color": "tab:blue", "pad": 2}}
_TITLES = {CLASS: "Class of the highest point", "confidence": "Mean confidence", "errors": "Share of wrong labels"}


def write_maps(
    path: Path, raster: Raster, title: str, class_names: Mapping[int, str], marked: Sequence[Sequence[float]] = ()
) -> None:
    """One panel for each layer. `marked` are the bounds of tiles to outline, which are numbered from 1."""
    left, right, bottom, top = raster.extent
    shape = float(np.clip((top - bottom) / (right - left), 0.25, 1.5))
    count, is_stacked = len(raster.layers), shape < 0.5
    rows, columns = (count, 1) if is_stacked else (1, count)
    width = _PANEL_INCHES * (1.7 if is_stacked else 1)
    figure = new_figure(columns * width, rows * (width * shape + 1.3))
    figure.suptitle(title, parse_math=False)
    for axes, (name, layer) in zip(
        figure.subplots(rows, columns, squeeze=False).flat, raster.layers.items(), strict=True
    ):
        place = {"extent": raster.extent, "origin": "lower"}
        if name == CLASS:
            _draw_classes(axes, layer, class_names, place)
        else:
            image = axes.imshow(layer.astype(np.float32), **_STYLES[name], **place)
            figure.colorbar(image, ax=axes, location="bottom", shrink=0.5, aspect=40, pad=0.01, panchor=False)
            for number, (x, y, far_x, far_y) in enumerate(marked, 1):
                axes.fill([x, far_x, far_x, x], [y, y, far_y, far_y], fill=False, color="tab:blue")
                axes.annotate(str(number), (x, far_y), (4, -4), textcoords="offset points", va="top", **_NUMBER_STYLE)
        axes.set(title=_TITLES[name], xlim=(left, right), ylim=(bottom, top), anchor="N")
        axes.ticklabel_format(style="plain", useOffset=False)
        axes.locator_params(nbins=6)
    save_figure(figure, path)


def _draw_classes(axes: Any, layer: np.ndarray, class_names: Mapping[int, str], place: dict[str, Any]) -> None:
    is_known = ~np.isnan(layer)
    image = np.zeros((*layer.shape, 4), np.uint8)
    image[is_known, :3], image[is_known, 3] = class_colors(layer[is_known]), 255
    axes.imshow(image, **place)
    ids = np.unique(layer[is_known]).astype(int).tolist()
    if 0 < len(ids) <= _MAX_LEGEND_ENTRIES:
        handles = [axes.scatter([], [], color=color / 255, marker="s") for color in class_colors(ids)]
        layout = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.04), "ncols": 4, "frameon": False}
        legend = axes.legend(handles, ["-"] * len(ids), **layout)
        for text, id_ in zip(legend.get_texts(), ids, strict=True):
            text.set(text=f"{id_} {class_names.get(id_, '')}", parse_math=False)
