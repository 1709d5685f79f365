"""A run's settings in run.json, which has each under its flag's name."""

import dataclasses
from typing import Any

from pointasnl_tf.errors import InputError
from pointasnl_tf.training.run_folder import RunFolder
from pointasnl_tf.workflows.setting_text import to_text
from pointasnl_tf.workflows.settings import Setting
from pointasnl_tf.workflows.training_config import TrainingConfig

# These may change when a run is resumed.
FREE_SETTINGS = {"data", "val_data", "prepared_dir", "log_dir", "gpu", "epochs", "max_minutes"}
FREE_SETTINGS |= {"validate_every", "checkpoint_minutes", "snapshot_gap", "make_network", "num_votes"}


def recorded_settings(config: TrainingConfig) -> dict[str, str | None]:
    return {f"--{each.flag}": _text(getattr(config, each.name)) for each in _fixed_settings()}


def stored_config(folder: RunFolder, config: TrainingConfig) -> TrainingConfig:
    """The configuration of the run in a folder. What `config` was given must agree with it, or be free to change."""
    record: Any = folder.stored_record()
    stored, changes, conflicts = record["settings"], {}, []
    stored = stored | {"--seed": stored["seed"], "--epoch_sample": stored["epoch_samples"]}
    if "--pretrain_dir" in stored:  # Its name in format 1.
        stored["--pretrained"] = stored["--pretrain_dir"]
    for each in _fixed_settings():
        if (key := f"--{each.flag}") in stored:
            was, now = _parsed(each, stored[key]), getattr(config, each.name)
            if (each.name in config.given or each.name == "dataset") and _text(was) != _text(now):
                conflicts.append(f"`{each.name}` was {_text(was) or 'left out'} and is now {_text(now) or 'left out'}")
            changes[each.name] = was
    folder.refuse(conflicts)
    if not config.given & {"epochs", "max_minutes"}:
        changes |= record["length"]
    return dataclasses.replace(config, **changes)


def _fixed_settings() -> list[Setting]:
    return [each for each in TrainingConfig.settings().values() if each.name not in FREE_SETTINGS]


def _text(value: Any) -> str | None:
    return None if value is None else to_text(getattr(value, "path", value))  # A `Pretrained` has a path.


def _parsed(setting: Setting, stored: Any) -> Any:
    """An object that was given in Python stays text. The stored task holds what came of it."""
    try:
        return setting.default if stored is None else setting.checked(to_text(stored))
    except InputError:
        return stored
