"""The PointCloud type."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pointasnl_tf.clouds.fields import COLOR, EARLIER_CLASSES, LABEL_NAMES, Fields, first_text
from pointasnl_tf.clouds.formats import LAS_SUFFIXES
from pointasnl_tf.clouds.positions import LazyPositions, Positions
from pointasnl_tf.clouds.units import METER, Unit, turned_upright
from pointasnl_tf.errors import InputError, NoLabelsError

ODD_COLOR_SHARE = 0.05  # Of the colour values, so many may lie beyond their range.
_COLOR_SAMPLE = 100_000


class PointCloud:
    """The positions of N points, and any number of fields with a value for each.

    `cloud["Intensity"]` is short for `cloud.fields["intensity"]`.

    Args:
        xyz: (N, 3) positions, which are kept as float64 in the file's own coordinates.
        fields: (N,) arrays by name. Colour is `red`, `green`, `blue` and normals are `nx`, `ny`, `nz`, however they
            were spelled.
        faces: (F, 3) rows of `xyz` if this is a mesh.
        label_field: The field that holds the labels. By default it is found by its name.
        path: The file that it was read from.
        unit: The unit of `xyz`, if the file or the user stated one.
        source: What else the file held, for the writer of the same format.
        up: The axis of a scene that points up, such as "y" or "-y". None is taken for z.

    Attributes:
        positions: Gives some rows of `xyz` without making the whole array, which saves memory for a large LAS file.

    Example:
        ```python
        cloud = pa.clouds.PointCloud(np.random.rand(100, 3), {"label": np.arange(100) % 2})
        first_class = cloud.select(cloud.labels == 0)
        ```
    """

    def __init__(
        self,
        xyz: ArrayLike | LazyPositions,
        fields: Mapping[str, Any] | None = None,
        faces: np.ndarray | None = None,
        label_field: str | None = None,
        path: Path | None = None,
        unit: Unit | None = None,
        source: Any = None,
        up: str | None = None,
    ) -> None:
        self.positions: Positions = xyz if isinstance(xyz, LazyPositions) else np.asarray(xyz, np.float64)
        self.fields = Fields(fields or {})
        self.faces = faces
        self.path = path
        self.unit = unit
        self.up = up
        self.source = source
        self._label_field = label_field
        self._color_range: float | None = None
        if self.positions.shape[1:] != (3,):
            raise InputError(f"xyz must have shape (N, 3), not {self.positions.shape}")
        if faces is not None and faces.size and not 0 <= faces.min() <= faces.max() < len(self):
            raise InputError(f"a face refers to a vertex outside the {len(self)} that there are")
        self._check_lengths()

    def _check_lengths(self) -> None:
        for name, column in self.fields.spelled().items():
            if len(column) != len(self):
                raise InputError(f"field {name!r} has {len(column)} values for {len(self)} points")

    @property
    def xyz(self) -> np.ndarray:
        return self.positions.whole() if isinstance(self.positions, LazyPositions) else self.positions

    @xyz.setter
    def xyz(self, xyz: np.ndarray) -> None:
        self.positions = xyz

    def __len__(self) -> int:
        return len(self.positions)

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.fields:
            raise InputError(f"{self.name} has no field {name!r}; its fields are: {self._field_list()}")
        return self.fields[name]

    def __repr__(self) -> str:
        return f"PointCloud({len(self):,} points; fields: {self._field_list()})"

    def _field_list(self) -> str:
        return ", ".join(self.fields) or "none"

    @property
    def name(self) -> str:
        """What messages call this cloud."""
        return str(self.path) if self.path else "the cloud"

    @property
    def label_field(self) -> str | None:
        """The field that was chosen as labels, or else the likeliest by its name, or None."""
        if self._label_field is not None:
            return self.fields.key(self._label_field)
        return next((name for name in LABEL_NAMES if name in self.fields), None)

    @label_field.setter
    def label_field(self, name: str | None) -> None:
        self._label_field = name

    @property
    def labels(self) -> np.ndarray:
        """int64 (N,) class ids. NaN, which editors give to points without a class, becomes -1."""
        if self.label_field is None:
            raise NoLabelsError(
                f"{self.name} has no labels; its fields are: {self._field_list()}. "
                "Name the field with `label_field`, or the companion file with `label_suffix`"
            )
        values = self._numbers(self.label_field)
        if values.dtype.kind == "f":
            values = np.where(np.isnan(values), -1, values)
            if (wrong := (values != np.rint(values)) | (np.abs(values) > 2**53)).any():
                raise InputError(f"{self.name}: {values[wrong][0]} in field {self.label_field!r} is no class id")
        return values.astype(np.int64)

    @property
    def has_las_classes(self) -> bool:
        """Whether the field `classification` is that of a LAS file, whose ids have standard meanings."""
        return self.path is not None and self.path.suffix.lower() in LAS_SUFFIXES and "classification" in self

    @property
    def true_labels(self) -> np.ndarray:
        """`labels`, to train on or to score against. Predictions pass for those only if their field was named."""
        if self._label_field is None:
            self.refuse_predicted_labels()
        return self.labels

    def refuse_predicted_labels(self) -> None:
        if self.label_field == "prediction" or (self.label_field == "classification" and EARLIER_CLASSES in self):
            earlier = f" The earlier classes are in `label_field={EARLIER_CLASSES}`." if EARLIER_CLASSES in self else ""
            raise InputError(
                f"{self.name}: its labels are predictions. If you have corrected them, say so with "
                f"`label_field={self.label_field}`.{earlier}"
            )

    def _numbers(self, name: str) -> np.ndarray:
        values = self[name]
        if values.dtype.kind not in "biuf":
            raise InputError(f"{self.name}: field {name!r} must hold numbers, but holds the text {first_text(values)}")
        return values

    @property
    def color_range(self) -> float:
        """The stored value of full brightness: 1, 255 or 65535, or 65280 for bytes that were shifted to 16 bits.

        A few values beyond it do not change it.
        """
        if self._color_range is None:
            channels = [self._numbers(name)[:: len(self) // _COLOR_SAMPLE + 1] for name in COLOR if name in self]
            values = np.concatenate(channels or [np.empty(0)])
            lit = values[values > 0]
            if np.count_nonzero(lit > 256) > ODD_COLOR_SHARE * len(lit):
                is_shifted = np.count_nonzero(lit % 256 > 0) <= ODD_COLOR_SHARE * len(lit)
                self._color_range = 65280.0 if is_shifted else 65535.0
            elif np.count_nonzero(lit > 1.001) > ODD_COLOR_SHARE * len(lit) or values.dtype == np.uint8:
                self._color_range = 255.0
            else:
                self._color_range = 1.0
        return self._color_range

    def features(self, names: Sequence[str]) -> np.ndarray:
        """float32 (N, len(names)). Colour runs from 0 to 1 however it is stored, and missing values are 0."""
        features = np.empty((len(self), len(names)), np.float32)
        for index, name in enumerate(names):
            values = self._numbers(name)
            features[:, index] = np.minimum(values / self.color_range, 1) if self.fields.key(name) in COLOR else values
        features[~np.isfinite(features)] = 0
        return features

    def with_fields(self, /, **columns: ArrayLike) -> PointCloud:
        """A cloud that shares this one's arrays, with fields added or replaced."""
        cloud = copy.copy(self)
        cloud.fields = Fields(self.fields.spelled() | {self.fields.spelling(name): columns[name] for name in columns})
        cloud._check_lengths()
        if any(self.fields.key(name) in COLOR for name in columns):
            cloud._color_range = None
        return cloud

    def with_only(self, names: Sequence[str]) -> PointCloud:
        """A cloud that shares this one's arrays, with those of these fields that it has, and no other."""
        cloud = copy.copy(self)
        cloud.fields = self.fields.only(names)
        cloud.source = None
        return cloud

    def select(self, rows: np.ndarray | slice) -> PointCloud:
        """The points at `rows` (indices, a mask or a slice), without faces."""
        columns = {name: np.asarray(column[rows]) for name, column in self.fields.spelled().items()}
        cloud = PointCloud(self.positions[rows], columns, None, self._label_field, self.path, self.unit, up=self.up)
        cloud.source = self.source.subset(rows) if hasattr(self.source, "subset") else None
        cloud._color_range = self.color_range  # A dark corner alone would suggest another range.
        return cloud

    def upright(self) -> PointCloud:
        """This cloud, turned so that z points up."""
        if self.up in (None, "z"):
            return self
        cloud = copy.copy(self)
        cloud.xyz, cloud.up, cloud.source = turned_upright(self.xyz, self.up), "z", None
        return cloud

    def in_meters(self, around: np.ndarray | None = None) -> PointCloud:
        """This cloud with `xyz` in metres if it states another unit, and otherwise itself. See `Unit.to_meters`."""
        if self.unit is None or self.unit == METER:
            return self
        cloud = copy.copy(self)
        cloud.xyz, cloud.unit, cloud.source = self.unit.to_meters(self.xyz, around), METER, None
        return cloud
