"""Writes a SavedModel that stock TF Serving runs on raw points.

Example:
  pointasnl export --model_path run/best_model.keras --export_dir serving/rooms
"""

from pointasnl_tf.experiments import common
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.tasks.export import FORMS


def define(flags: Flags) -> None:
    common.define_model_path(flags)
    flags.define(
        str, "export_dir", None, "The model's folder, which gets the next version; or a version's, as in DIR/1."
    )
    flags.define(FORMS, "ops", "portable", "compiled is faster, but stock TF Serving cannot load it.")
    flags.define(int, "num_votes", 1, "Passes whose answers are averaged.", minimum=1)


def run(flags: Flags) -> None:
    export_dir = flags.required("export_dir")
    folder = common.load_task(flags).export(export_dir, ops=flags.ops, num_votes=flags.num_votes)
    print(f"Wrote {folder}. What it expects is in {folder / 'assets' / 'inputs.json'}.")
