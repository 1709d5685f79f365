"""Which fields become features, and how they are scaled."""

import logging
from collections.abc import Sequence

import numpy as np

from pointasnl_tf.clouds import COLOR, PointCloud, expand_names
from pointasnl_tf.errors import InputError
from pointasnl_tf.pipelines import Feature
from pointasnl_tf.pipelines.encoding import STRENGTHS
from pointasnl_tf.tasks.class_table import ClassTable
from pointasnl_tf.tasks.setup.survey import Survey

logger = logging.getLogger(__name__)

# Only what a sensor measures is taken unasked. Any other field, such as GPS time, the point source or a user's own
# scalar, may give away the place or the label.
MEASURED = (COLOR, ("nir",), ("intensity",), ("return_number",), ("number_of_returns",))


def choose_features(surveys: Sequence[Survey], samples: Sequence[PointCloud], classes: ClassTable) -> list[str]:
    """The names to use. It says why a measured field is left out."""
    chosen: list[str] = []
    notes = []
    for group in MEASURED:
        title = "colour" if group == COLOR else group[0]
        lacking = [
            each for each in surveys if not set(group) <= set(each.fields) or set(group) <= set(each.empty_fields)
        ]
        if len(lacking) == len(surveys):
            continue
        if lacking:
            notes.append(f"{title} is missing or empty in {lacking[0].name}")
        elif not np.ptp(np.concatenate([sample.features(group) for sample in samples]), axis=0).any():
            notes.append(f"{title} never varies")
        elif leaking := [sample for sample in samples if _gives_away_labels(sample, group, classes)]:
            notes.append(f"{title} gives away the labels of {leaking[0].name}")
        else:
            chosen += group
    for note in notes:
        logger.info("Left out:   %s.", note)
    return chosen


def named_features(names: Sequence[str], surveys: Sequence[Survey]) -> list[str]:
    """The user's own choice, checked against every cloud."""
    chosen = list(dict.fromkeys(expand_names(names)))
    for each in surveys:
        for name in chosen:
            if name == each.label_field:
                raise InputError(f"{name!r} holds the labels, so it cannot be a feature.")
            if name not in each.fields:
                raise InputError(f"{each.name} has no field {name!r}; its fields are: {', '.join(each.fields)}")
    return chosen


def standardized(names: Sequence[str], samples: Sequence[PointCloud]) -> tuple[Feature, ...]:
    """Features with a mean of 0 and a deviation of 1, leaving out the rarest extremes, or else relative ones."""
    features = []
    for name, values in zip(names, np.concatenate([sample.features(names) for sample in samples]).T, strict=True):
        values = values.astype(np.float64).clip(*np.percentile(values, [0.1, 99.9]))
        if name in STRENGTHS and values.min() >= 0:  # Negative ones are in decibels, or count from the middle.
            features.append(Feature.strength(name))
            continue
        features.append(Feature(name, float(f"{values.mean():.6g}"), float(f"{1 / (values.std() or 1):.4g}")))
    return tuple(features)


def _gives_away_labels(sample: PointCloud, names: Sequence[str], classes: ClassTable) -> bool:
    """Whether the values are few and each belongs to one class, as class colours and instance colours do."""
    indices = classes.indices(sample.labels)
    values, indices = sample.features(names)[indices >= 0], indices[indices >= 0]
    distinct, which = np.unique(values @ np.pi ** np.arange(len(names)), return_inverse=True)
    present = np.bincount(indices, minlength=len(classes))
    if np.count_nonzero(present) < 2 or len(distinct) > len(values) / 20:
        return False
    table = np.zeros((len(distinct), len(classes)))
    np.add.at(table, (which, indices), 1)
    recalled = np.bincount(indices, table.argmax(axis=1)[which] == indices, len(classes))
    return bool((recalled[present > 0] / present[present > 0]).mean() > 0.99)
