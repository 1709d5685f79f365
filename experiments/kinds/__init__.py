"""What the commands do for each kind of task. A kind is a module with:

DATA_SETS                                  the values of --dataset that it serves; None stands for the user's own files
define(flags)                              adds its own flags to `flags.command`
builder(flags, data_set)                   the `data_prep.Builder`
training(flags)                            a `tasks.TrainingPlan`
from_checkpoint(flags, path)               a task around a checkpoint of the original release
evaluate(flags, task, data_set, workers)   scores `workers.share` of the data, and lets the chief write --dump_dir
"""

from types import ModuleType

from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.experiments.kinds import own_data, parts, scenes, shapes

KINDS: list[ModuleType] = [shapes, scenes, parts, own_data]


def define(flags: Flags) -> None:
    for kind in KINDS:
        kind.define(flags)


def for_data_set(name: str | None) -> ModuleType:
    for kind in KINDS:
        if name in kind.DATA_SETS:
            return kind
    known = ", ".join(filter(None, (name for kind in KINDS for name in kind.DATA_SETS)))
    raise ValueError(f"Name the data with --preset, or with --dataset as one of: {known}.")
