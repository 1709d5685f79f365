"""Draws how a PointASNL model shifts its samples, and what they attend to.

Examples:
  pointasnl explain --model_path run --input chair.off --noise_points 100 --dump_dir pictures
  pointasnl explain --model_path run --input room.ply --crop 3 --level 2 --centers 0,40 --dump_dir pictures
"""

from pathlib import Path

from pointasnl_tf import clouds, tasks
from pointasnl_tf.clouds.units import METERS_PER_UNIT
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.tasks.files.layout import reading_options


def define(flags: Flags) -> None:
    flags.define(str, "model_path", None, "A .keras model, or a run's folder.")
    flags.define(str, "input", None, "A cloud's file. It needs no labels.")
    flags.define(str, "dump_dir", "dump", "The folder for shift.png and attention.png.")
    flags.define(int, "level", 1, "The encoder level to draw.", minimum=1)
    flags.define(list, "centers", None, "The numbers of the centres whose attention is drawn. Default: 0,1,2.")
    flags.define(int, "noise_points", 0, "Shapes: move this many points to random places first.", minimum=0)
    flags.define(int, "crop", 0, "Scenes: which of the crops that cover the scene.", minimum=0)
    flags.define(list, "columns", None, "Names for unnamed columns, as in x,y,z,_,red,green,blue.")
    flags.define((*METERS_PER_UNIT, "deg"), "unit", None, "The unit of the coordinates, in place of the file's.")


def run(flags: Flags) -> None:
    path, folder = flags.required("input"), Path(flags.dump_dir)
    if not all(number.isdecimal() for number in flags.centers or ()):
        raise ValueError(f"--centers takes whole numbers from 0, not {','.join(flags.centers)}.")
    centers = list(map(int, flags.centers or ()))
    task = tasks.load(flags.required("model_path"))
    reading = reading_options(task, flags.given("columns", "unit"))
    cloud = clouds.read(path, columns=reading["columns"], unit=reading.get("unit"))
    explanation = tasks.explain(task, cloud, flags.level, noise=flags.noise_points, crop=flags.crop)
    explanation.draw_shift(folder / "shift.png")
    print(f"Wrote {folder / 'shift.png'}")
    if explanation.attention is None and not centers:
        print("The model has no nonlocal cells, so there is no picture of their attention.")
    else:
        explanation.draw_attention(folder / "attention.png", centers or range(len(explanation.centers))[:3])
        print(f"Wrote {folder / 'attention.png'}")
