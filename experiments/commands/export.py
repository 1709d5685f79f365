"""Writes a SavedModel that stock TF Serving runs on raw points.

Example:
  pointasnl export --model_path run/best_model.keras --export_dir serving/rooms
"""

from pointasnl_tf import tasks
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.tasks.export import FORMS


def define(flags: Flags) -> None:
    flags.define(str, "model_path", None, "A .keras model, or a run's folder.")
    flags.define(
        str, "export_dir", None, "The model's folder, which gets the next version; or a version's, as in DIR/1."
    )
    flags.define(FORMS, "ops", "portable", "compiled is faster, but stock TF Serving cannot load it.")
    flags.define(int, "num_votes", 1, "Passes whose answers are averaged.", minimum=1)


def run(flags: Flags) -> None:
    model_path, export_dir = flags.required("model_path"), flags.required("export_dir")
    folder = tasks.load(model_path).export(export_dir, ops=flags.ops, num_votes=flags.num_votes)
    print(f"Wrote {folder}. What it expects is in {folder / 'assets' / 'inputs.json'}.")
