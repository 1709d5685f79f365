"""Where a task's weights come from."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

from pointasnl_tf.clouds.units import Unit
from pointasnl_tf.tasks.proportions import UsualProportions


@dataclasses.dataclass
class Provenance:
    """What is known of a task's training data. It is saved with the weights.

    Attributes:
        data_set: A name that `data_prep.load` knows, or None for the user's own files.
        unit: That of the training files. A cloud that states none is taken to have it.
        spacing: The metres between raw points in training, against which a cloud's scale is checked.
        spacing_range: The least and the most, if the training surveys differ widely.
        proportions: Those of the training scenes, against which a cloud's axes and unit are checked.
        label_field: As given to `clouds.read` for the training files.
        label_suffix: Likewise.
        columns: Likewise.
        up: Likewise.
        replayed_ids: The classes of an adapted model that its run rehearses, so as not to forget them.
        found_label_field: The field that held the labels, whether it was named or not.
        seen: The names or checksums of what the weights were trained or chosen on.
        validation_files: Those that were held out of the training folder.
        splits: The settings that split a benchmark's scenes.
        val_fraction: The share of a benchmark's training split that was held out.
        voxel_size: The side of the voxels that the benchmark is also scored on.
        progress: What `training.train` needs to resume.
    """

    data_set: str | None = None
    unit: Unit | None = None
    spacing: float | None = None
    spacing_range: Sequence[float] | None = None
    proportions: UsualProportions | None = None
    label_field: str | None = None
    label_suffix: str | None = None
    columns: list[str] | None = None
    up: str | None = None
    replayed_ids: list[int] = dataclasses.field(default_factory=list)
    found_label_field: str | None = None
    seen: list[str] = dataclasses.field(default_factory=list)
    validation_files: list[str] = dataclasses.field(default_factory=list)
    splits: dict[str, Any] = dataclasses.field(default_factory=dict)
    val_fraction: float | None = None
    voxel_size: float | None = None
    progress: dict[str, Any] = dataclasses.field(default_factory=dict)

    def keep_reading_options(self, options: Mapping[str, Any]) -> None:
        """Takes what `clouds.read` was told about the training files."""
        self.label_field, self.label_suffix = options.get("label_field"), options.get("label_suffix")
        self.columns = list(options["columns"]) if options.get("columns") else None
        self.up = options.get("up")

    def to_config(self) -> dict[str, Any]:
        settings = dataclasses.asdict(self)
        outer = {name: settings.pop(name) for name in ("data_set", "progress")}
        return outer | {"settings": {name: value for name, value in settings.items() if value}}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        known = {field.name for field in dataclasses.fields(cls)}
        settings = {name: value for name, value in config["settings"].items() if name in known}
        if unit := settings.get("unit"):  # Format 1 holds its name.
            settings["unit"] = Unit.named(unit) if isinstance(unit, str) else Unit(**unit)
        if proportions := settings.get("proportions"):
            settings["proportions"] = UsualProportions(**proportions)
        return cls(config["data_set"], progress=config["progress"], **settings)
