"""Pictures of clouds."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR
from pointasnl_tf.clouds.palette import class_colors
from pointasnl_tf.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_LEGEND_ENTRIES = 40
_UNLABELED = (0.85, 0.85, 0.85)
_VERDICTS = {"right": (0.45, 0.65, 0.8), "wrong": (0.85, 0.1, 0.1), "unlabelled": _UNLABELED}


def draw(
    cloud: PointCloud,
    by: str = "label",
    predictions: np.ndarray | None = None,
    *,
    class_names: Mapping[int, str] | None = None,
    ignore_labels: Collection[int] = (),
    ax: Axes | None = None,
    title: str | None = None,
    legend: bool = True,
    up: str = "z",
    elevation: float = 40.0,
    azimuth: float = -30.0,
    max_points: int = 200_000,
) -> Axes:
    """Draws a cloud on Matplotlib's 2-D axes, and returns them.

    Args:
        cloud: What to draw.
        by: What sets the colours: "label", "prediction", "error" (where those two differ), "color", "x", "y", "z", or
            the name of a field.
        predictions: One class id for each point. By default, the cloud's field `prediction`.
        class_names: {id: name}, for the legend.
        ignore_labels: Ids that are drawn grey, and never as errors.
        ax: The axes. By default, those of a new figure.
        title: The axes' title.
        legend: Whether to explain the colours.
        up: The axis that points up.
        elevation: The camera's angle above the horizon, in degrees.
        azimuth: Its angle about the upward axis.
        max_points: A larger cloud is thinned to this many.
    """
    if ax is None:
        from matplotlib import pyplot  # Slow to import, and picks a backend.

        ax = pyplot.subplots(figsize=(8, 6), layout="constrained")[1]
    if predictions is not None:
        cloud = cloud.with_fields(prediction=predictions)
    rows = np.flatnonzero(np.isfinite(cloud.xyz).all(axis=1))
    if len(rows) > max_points:
        rows = np.random.default_rng(0).choice(rows, max_points, replace=False)
    cloud = cloud.select(rows).in_meters()
    view = project(cloud.xyz, up, elevation, azimuth)
    far_to_near = np.argsort(view[:, 2])
    cloud, view = cloud.select(far_to_near), view[far_to_near]

    colors, key = _colors(cloud, by, class_names or {}, list(ignore_labels))
    size = np.clip(ax.bbox.width * ax.bbox.height * (72 / ax.figure.dpi) ** 2 / max(len(view), 1), 0.5, 12)
    dots = ax.scatter(view[:, 0], view[:, 1], c=colors, s=size, linewidths=0, rasterized=True)
    if legend and colors.ndim == 1:
        ax.figure.colorbar(dots, ax=ax, shrink=0.6).set_label(by, parse_math=False)
    elif legend and 0 < len(key) <= _MAX_LEGEND_ENTRIES:
        handles = [ax.scatter([], [], color=color, marker="s") for _, color in key]
        box = ax.legend(handles, ["-"] * len(key), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        for text, (name, _) in zip(box.get_texts(), key, strict=True):
            text.set(text=name, parse_math=False)  # Names are text, even with dollar signs or a leading underscore.
    if title is not None:
        ax.set_title(title, parse_math=False)
    frame(ax, view[:, :2])
    return ax


def project(xyz: np.ndarray, up: str, elevation: float, azimuth: float) -> np.ndarray:
    """Rightwards, upwards and towards the camera."""
    if up not in ("x", "y", "z"):
        raise InputError(f"up must be x, y or z, not {up!r}")
    tilt, turn = np.radians([elevation, azimuth])
    right = np.array([np.cos(turn), np.sin(turn), 0])
    toward = np.array([np.sin(turn) * np.cos(tilt), -np.cos(turn) * np.cos(tilt), np.sin(tilt)])
    return np.roll(xyz - xyz[:1], 2 - "xyz".index(up), axis=1) @ np.array([right, np.cross(toward, right), toward]).T


def _colors(
    cloud: PointCloud, by: str, class_names: Mapping[int, str], ignored: list[int]
) -> tuple[np.ndarray, list[tuple[str, Any]]]:
    """(N, 3) colours and their legend, or (N,) values for a colour bar."""
    if by == "error":
        verdicts = np.where(np.isin(cloud.labels, ignored), 2, cloud.labels != cloud["prediction"])
        key: list[tuple[str, Any]] = list(_VERDICTS.items())
        return np.array(list(_VERDICTS.values()))[verdicts], [key[verdict] for verdict in np.unique(verdicts)]
    if by in ("label", "prediction"):
        ids, classes = np.unique(cloud.labels if by == "label" else cloud[by].astype(np.int64), return_inverse=True)
        colors = np.where(np.isin(ids, ignored)[:, None], _UNLABELED, class_colors(ids) / 255)
        names = [class_names.get(int(id_), str(id_)) for id_ in ids]
        return colors[classes], list(zip(names, colors, strict=True))
    if by in ("color", "colour", "rgb"):
        return cloud.features(COLOR).clip(0, 1), []
    return cloud.xyz[:, "xyz".index(by)] if by in ("x", "y", "z") else cloud[by].astype(np.float64), []


def frame(ax: Axes, view: np.ndarray) -> None:
    ax.set_aspect("equal")
    ax.set_axis_off()
    if len(view):
        low, high = np.percentile(view, [1, 99], axis=0)
        reach = np.max(high - low) or 1.0
        body = view[((view >= low - reach) & (view <= high + reach)).all(axis=1)]  # Without far strays.
        low, high = body.min(axis=0) - 0.02 * reach, body.max(axis=0) + 0.02 * reach
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
