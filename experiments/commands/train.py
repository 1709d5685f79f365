"""Trains a model. Run the same command again to carry on after a stop.

Examples:
  pointasnl train --data my_tiles --log_dir run
  pointasnl train --preset modelnet40 --data modelnet40_normal_resampled --log_dir run
"""

import keras

from pointasnl_tf import layers, tasks
from pointasnl_tf.experiments import common, kinds, network_flags
from pointasnl_tf.experiments.flags import Flags

# These may change between two sittings of one run.
_FREE_FLAGS = ("data", "val_data", "prepared_dir", "log_dir", "gpu", "debug", "preset", "max_epoch", "max_minutes")


def define(flags: Flags) -> None:
    common.define_data(flags)
    flags.define(str, "log_dir", "log", "The run's folder: models, logs and curves.")
    flags.define(int, "max_epoch", None, "Epochs to train.", minimum=1)
    flags.define(float, "max_minutes", None, "A time budget, to which the schedule is fitted.")
    flags.define(int, "epoch_sample", None, "Samples in an epoch.", minimum=1)
    flags.define(int, "validate_every", None, "Epochs between two validations.", minimum=1)
    flags.define(float, "checkpoint_minutes", None, "Time between checkpoints within an epoch. Default: 5.", minimum=0)
    flags.define(int, "snapshot_gap", None, "Keep every so many epochs as epoch_N.keras, for voting.", minimum=1)
    flags.define(int, "seed", 0, "Decides the first weights, the order of samples and their augmentation.", minimum=0)
    network_flags.define(flags)
    common.define_recipe(flags)
    common.define_devices(flags)
    flags.define(bool, "sync_bn", False, "Take normalisation statistics over all devices' samples.")
    kinds.define(flags)


def run(flags: Flags) -> None:
    with common.strategy(flags).scope():
        keras.utils.set_random_seed(flags.seed)
        plan = kinds.for_data_set(flags.dataset).training(flags)
        if flags.pretrain_dir and flags.dataset not in kinds.own_data.DATA_SETS:  # Which shapes its set-up around it.
            print(tasks.load_pretrained(flags.pretrain_dir).copy_into(plan.task.network, plan.task.classes))
    plan = plan.for_folder(flags.log_dir)
    if flags.sync_bn:
        layers.set_synchronized(plan.task, True)
    plan.task.provenance.data_set = flags.dataset
    options = flags.given(epoch_samples="epoch_sample")
    settings = {f"--{name}": value for name, value in flags.read_so_far().items() if name not in _FREE_FLAGS}
    if stored := plan.options.get("settings"):  # What was not typed is as that run's version had it.
        settings = stored | {name: value for name, value in settings.items() if name[2:] in flags.typed}
    options |= _length(flags)
    if not (options.keys() | plan.options.keys()) & {"epochs", "max_minutes"}:
        raise ValueError("Say how long to train, with --max_epoch or --max_minutes.")
    options |= flags.given("log_dir", "seed", "validate_every", "checkpoint_minutes", "snapshot_gap")
    flags.refuse_unread()
    plan.train(settings=settings, **options)


def _length(flags: Flags) -> dict[str, float]:
    """A preset's time budget does not cut short the epochs that the user asks for."""
    if flags.typed & {"max_epoch", "max_minutes"} == {"max_epoch"}:
        return flags.given(epochs="max_epoch")
    return flags.given("max_minutes", epochs="max_epoch")
