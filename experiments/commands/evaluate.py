"""Scores a model on labelled data, and writes metrics.json and pictures.

Examples:
  pointasnl evaluate --model_path run/best_model.keras --data labelled_tiles --dump_dir scores
  pointasnl evaluate --model_path run/best_model.keras --data modelnet40_normal_resampled --dump_dir scores
  pointasnl evaluate --model_path log/best_model.ckpt --preset modelnet40 --data modelnet40_normal_resampled
"""

import functools
from pathlib import Path

from pointasnl_tf import tasks, training
from pointasnl_tf.experiments import common, kinds
from pointasnl_tf.experiments.flags import Flags


def define(flags: Flags) -> None:
    common.define_model_path(flags, ", or a checkpoint of the original release")
    common.define_data(flags)
    flags.define(str, "dump_dir", "dump", "The folder for the results.")
    flags.define(str, "split", None, "The split to score. Default: the one that the benchmark reports.")
    flags.define(int, "num_votes", 1, "Passes whose answers are averaged.", minimum=1)
    common.define_devices(flags)
    kinds.define(flags)


def run(flags: Flags) -> None:
    workers = training.Workers(common.strategy(flags))
    task = common.load_task(flags, functools.partial(_load, flags))
    is_own = kinds.own_data.is_plain_files(flags.required("data"))
    data_set = flags.dataset or (None if is_own else task.provenance.data_set)
    kinds.for_data_set(data_set).evaluate(flags, task, data_set, workers)


def _load(flags: Flags, path: Path) -> tasks.Task:
    if not (Path(f"{path}.index").exists() or path.suffix == ".index"):
        return tasks.load(path)
    if not flags.dataset:
        raise ValueError(f"{path} is a checkpoint of the original release. Name its experiment with --preset.")
    return kinds.for_data_set(flags.dataset).from_checkpoint(flags, str(path).removesuffix(".index"))
