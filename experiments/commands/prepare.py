"""Converts a benchmark's download for fast reading. train does this itself when it has to.

Example:
  pointasnl prepare --preset modelnet40 --data modelnet40_normal_resampled
"""

from pointasnl_tf.experiments import common, kinds
from pointasnl_tf.experiments.flags import Flags


def define(flags: Flags) -> None:
    common.define_data(flags)
    kinds.define(flags)


def run(flags: Flags) -> None:
    if not flags.dataset:
        raise ValueError("--preset is required: only the benchmark sets need preparing.")
    builder = kinds.for_data_set(flags.dataset).builder(flags, flags.dataset)
    flags.refuse_unread()
    builder.prepare()
    counts = ", ".join(f"{len(sources):,} {split}" for split, sources in builder.sources.items())
    print(f"{flags.dataset} is ready ({counts}): {builder.data_dir}")
