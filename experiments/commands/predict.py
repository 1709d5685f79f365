"""Labels a point cloud, or every cloud in a folder. A shape classifier writes a table of classes.

Examples:
  pointasnl predict --model_path run/best_model.keras --input new.laz --output new_labelled.laz
  pointasnl predict --model_path run/best_model.keras --input tiles --output labelled_tiles --keep_labels 7,18
"""

import sys

from pointasnl_tf import tasks, training
from pointasnl_tf.experiments import common, file_flags
from pointasnl_tf.experiments.flags import Flags


def define(flags: Flags) -> None:
    common.define_model_path(flags)
    flags.define(str, "input", None, "A file, or a folder of them.")
    flags.define(str, "output", None, "A file whose suffix gives the format, or a folder.")
    flags.define(str, "output_format", None, "For a folder: laz, las, ply, pcd, csv, txt or npy. Default: each file's.")
    flags.define(str, "category", None, "Parts: the category of the shapes, as in chair.")
    flags.define(bool, "color_by_class", False, "Colour the points by their predicted class.")
    flags.define(list, "keep_labels", None, "Class ids whose points keep the label that they have, as in 7,18.")
    flags.define(int, "num_votes", 1, "Passes whose answers are averaged.", minimum=1)
    file_flags.define(flags)
    common.define_devices(flags)


def run(flags: Flags) -> int:
    input, output = flags.required("input"), flags.required("output")
    workers = training.Workers(common.strategy(flags))
    task = common.load_task(flags)
    options = flags.given("num_votes", "columns", "unit")
    if isinstance(task, tasks.SceneSegmenter):
        options |= file_flags.reading(flags) | flags.given("output_format", "color_by_class", "context")
        options |= {"label_map": file_flags.label_map(flags), "keep_labels": file_flags.ids(flags, "keep_labels") or ()}
        options["workers"] = workers
    elif isinstance(task, tasks.PartSegmenter):
        options |= flags.given("output_format", "color_by_class")
        options |= {"category": flags.required("category"), "workers": workers}
    elif not workers.is_chief:  # There is one table to write.
        return 0
    flags.refuse_unread()
    outcome = tasks.predict_files(task, input, output, **options)
    count = len(outcome.written)
    print(f"Wrote {outcome.written[0]}" if count == 1 else f"Wrote {count:,} files to {output}", flush=True)
    if outcome.failures:
        print(f"Failed ({len(outcome.failures):,}):", *outcome.failures.values(), sep="\n  ", file=sys.stderr)
    return 1 if outcome.failures else 0
