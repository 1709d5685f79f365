"""Whether a cloud has the units, axes and precision that a scene segmenter was trained on."""

import copy
import functools
import logging
import math

import numpy as np

from pointasnl_tf.choices import UNIT_NAMES
from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.clouds.spacing import point_spacing, sample_points
from pointasnl_tf.clouds.units import Unit
from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines import Encoding
from pointasnl_tf.pipelines.survey_augmentation import MAX_ROUNDING
from pointasnl_tf.tasks.class_table import HIGH_NOISE, LOW_NOISE, ClassTable
from pointasnl_tf.tasks.proportions import Proportions, rough_heights, rounding_step
from pointasnl_tf.tasks.provenance import Provenance

logger = logging.getLogger(__name__)

HIDING_FIELDS = ("classification", "withheld")  # What `hidden_rows` goes by.
MIN_POINTS = 1000  # Fewer say too little about their scale.
_UNIT_ADVICE = f"State its unit with `unit`: {', '.join(UNIT_NAMES)}."


def check(stated: PointCloud, cloud: PointCloud, cell_size: float, encoding: Encoding, provenance: Provenance) -> None:
    """Refuses a unit or an up axis that is plainly off, unless it is `stated`. `cloud` is the `usable` form of that."""
    sample = sample_points(cloud.positions)
    if len(np.unique(sample[: 4 * MIN_POINTS] @ (1, np.e, np.pi))) < MIN_POINTS:
        return
    proportions, spacing = Proportions.of(sample), point_spacing(cloud.positions, sample)
    _check_scale(cloud, stated.unit is not None, spacing, proportions, cell_size, provenance)
    if usual := provenance.proportions:
        if not stated.up and (axis := usual.other_up_axis(proportions)):
            raise InputError(_on_its_side(cloud, axis, provenance.up))
        if provenance.spacing_range and stated.unit is None and proportions.relief > usual.relief:
            _check_heights(cloud, sample, usual.relief)
        _check_rounding(stated, encoding.cell, usual.rounding_step)
    if provenance.spacing:
        _check_features(cloud, encoding)


def usable(
    cloud: PointCloud,
    default_unit: Unit | None = None,
    classes: ClassTable | None = None,
    beside: PointCloud | None = None,
    default_up: str | None = None,
) -> PointCloud:
    """The cloud in metres with z up, and with NaN as the position of its `hidden_rows`.

    Degrees go onto the same map as those of the cloud `beside` it.
    """
    cloud = copy.copy(cloud)
    cloud.unit, cloud.up = cloud.unit or default_unit, cloud.up or default_up
    cloud.xyz = _shown_xyz(cloud, classes)
    is_projected = beside is not None and cloud.unit and (cloud.unit.crs or not cloud.unit.horizontal)
    return cloud.upright().in_meters(_shown_xyz(beside, classes) if beside is not None and is_projected else None)


def hidden_rows(cloud: PointCloud, classes: ClassTable | None) -> np.ndarray:
    """A mask of the points that a network is not shown: those that LAS calls withheld, and `noise_rows`."""
    is_hidden = noise_rows(cloud, classes) if classes else np.zeros(len(cloud), bool)
    return is_hidden | cloud["withheld"].astype(bool) if "withheld" in cloud else is_hidden


def noise_rows(cloud: PointCloud, classes: ClassTable) -> np.ndarray:
    """A mask of the points that have one of LAS's noise classes, which is not among `classes`."""
    noise = np.array([LOW_NOISE, HIGH_NOISE])
    is_noise = np.zeros(len(cloud), bool)
    for id_ in noise[classes.indices(noise) < 0].tolist() if cloud.has_las_classes else ():
        is_noise |= cloud["classification"] == id_
    return is_noise


def refuse_degrees(cloud: PointCloud) -> None:
    """Longitude and latitude that pass for metres make a needle of a landscape."""
    sample = sample_points(cloud.xyz)
    if cloud.unit is None and len(sample) >= MIN_POINTS and (np.abs(sample[:, :2]) <= 360).all():
        *flat, height = _extent(sample)
        if max(flat) < min(height / 100, 1):
            raise InputError(f"{cloud.name} is {max(flat):.2g} wide and {height:.2g} high: degrees? {_UNIT_ADVICE}")


def _check_scale(
    cloud: PointCloud, is_stated: bool, spacing: float, found: Proportions, cell_size: float, provenance: Provenance
) -> None:
    trained, width = provenance.spacing or 0, found.spans[:2].max()
    if provenance.spacing_range:
        least, most = provenance.spacing_range
        trained = min(max(spacing, least), most)
    sparser, denser = spacing / max(trained, cell_size), trained / spacing
    apart = f"its points lie {spacing:.2g} m apart, and the model expects about {trained or cell_size:.2g} m"
    usual = provenance.proportions
    if width < 3 * cell_size:
        is_plain, fault = True, f"it is {width:.2g} m wide, and the model works in cells of {cell_size:.2g} m"
    elif usual and spacing > 2.5 * trained and found.relief > 1.5 * usual.relief:  # A sparser survey is no taller.
        is_plain, fault = True, f"{apart}; it is {found.relief:.3g} m tall, and they were {usual.relief:.3g} m"
    elif sparser > 2.5 or denser > 2.5:
        is_plain, fault = sparser > (2.5 if provenance.spacing_range else 10) or denser > 30, apart
    else:
        return
    if is_plain and not is_stated:
        raise InputError(f"{cloud.name} is not at the model's scale: {fault}. {_UNIT_ADVICE}")
    _warn_once(f"{cloud.name}: {fault}, so labels may be poor. {'' if is_stated else _UNIT_ADVICE}")


def _check_heights(cloud: PointCloud, sample: np.ndarray, tallest: float) -> None:
    """A model for any density cannot tell feet by the spacing, but it can by the height of trees and buildings."""
    if (height := np.percentile(rough_heights(sample)[0], 99)) > tallest:
        raise InputError(
            f"{cloud.name} is not at the model's scale: things stand {height:.0f} m above the ground, as if it were "
            f"in feet. {_UNIT_ADVICE}"
        )


def _check_rounding(cloud: PointCloud, cell: float, trained_step: float) -> None:
    """Training prepares for a few cells, and for its own data's rounding, which doubles beyond a power of two."""
    if (step := rounding_step(cloud)) > max(MAX_ROUNDING * cell, 2 * trained_step):
        raise InputError(
            f"{cloud.name}: its coordinates were rounded to float32, in steps of {step:.2g} m, and the model works in "
            f"cells of {cell:.2g} m. Export it again in double precision or with an offset, or train a model with a "
            f"`cell_size` of at least {step / MAX_ROUNDING:.2g}."
        )


def _on_its_side(cloud: PointCloud, axis: str, trained_up: str | None) -> str:
    if trained_up not in (None, "z"):
        return f"{cloud.name} lies on its side if {trained_up} points up, as in training. State its axis with `up`."
    return (
        f"{cloud.name} seems to have {axis} pointing up or down, and the model takes z. "
        f"State the axis with `up={axis}` or `up=-{axis}`, or with `up=z` if it is upright."
    )


def _shown_xyz(cloud: PointCloud, classes: ClassTable | None) -> np.ndarray:
    is_hidden = hidden_rows(cloud, classes)
    return np.where(is_hidden[:, None], np.nan, cloud.xyz) if is_hidden.any() else cloud.xyz


def _extent(sample: np.ndarray) -> np.ndarray:
    return np.ptp(np.percentile(sample, [1, 99], axis=0), axis=0)


def _check_features(cloud: PointCloud, encoding: Encoding) -> None:
    """Features that were worked out from data had a mean of 0 and a deviation of 1 in training."""
    values = cloud.select(slice(None, None, math.ceil(len(cloud) / 5000))).features(encoding.names)
    for feature, column in zip(encoding.features, values.T, strict=True):
        seen = (column - feature.offset) * feature.scale
        if feature.optional:
            continue
        if feature.relative:
            is_off, expected = np.median(column) <= 0, "was positive"
        else:
            is_off = abs(np.median(seen)) > 10 or (seen.std() < 0.01 and abs(seen.mean()) > 1)
            expected = f"lay around {feature.offset:.4g}"
        if is_off:
            _warn_once(
                f"{cloud.name}: {feature.name} runs from {column.min():.4g} to {column.max():.4g}, but {expected} "
                "in training, so labels may be poor. Rescale it, or train with other `features`."
            )


@functools.lru_cache(maxsize=1024)
def _warn_once(message: str) -> None:
    logger.warning("%s", message.strip())
