"""Trains a model. Run the same command again to carry on after a stop.

Examples:
  pointasnl train --data my_tiles --log_dir run
  pointasnl train --preset modelnet40 --data modelnet40_normal_resampled --log_dir run
"""

import keras

from pointasnl_tf import layers, tasks, training
from pointasnl_tf.experiments import common, kinds, network_flags
from pointasnl_tf.experiments.flags import Flags

# These may change between two sittings of one run.
_FREE_FLAGS = ("data", "val_data", "prepared_dir", "log_dir", "gpu", "debug", "preset")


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
        setup = kinds.for_data_set(flags.dataset).training(flags)
        if flags.pretrain_dir and flags.dataset not in kinds.own_data.DATA_SETS:  # Which shapes its set-up around it.
            print(tasks.load_pretrained(flags.pretrain_dir).copy_into(setup.task.network, setup.task.classes))
    if flags.sync_bn:
        layers.set_synchronized(setup.task, True)
    setup.task.provenance.data_set = flags.dataset
    options = setup.options | flags.given(epoch_samples="epoch_sample")
    settings = {f"--{name}": value for name, value in flags.read_so_far().items() if name not in _FREE_FLAGS}
    length = flags.given("max_minutes", epochs="max_epoch")
    if length:
        options |= {"epochs": None, "max_minutes": None} | length
    elif not options.keys() & {"epochs", "max_minutes"}:
        raise ValueError("Say how long to train, with --max_epoch or --max_minutes.")
    options |= flags.given("log_dir", "seed", "validate_every", "checkpoint_minutes", "snapshot_gap")
    flags.refuse_unread()
    training.train(setup.task, setup.data, validation=setup.validation, settings=settings, **options)
