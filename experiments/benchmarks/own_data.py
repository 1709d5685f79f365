"""`pointasnl train` and `pointasnl predict` on one LAZ tile, from start to exit. Arguments: numbers of points."""

import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

from pointasnl_tf import clouds
from pointasnl_tf.experiments.benchmarks.files import airborne_tile
from pointasnl_tf.experiments.benchmarks.memory import in_new_process, peak_gigabytes
from pointasnl_tf.experiments.main import main as pointasnl

SIZES = (100_000, 1_000_000)


def main(sizes: tuple[int, ...] = SIZES) -> None:
    print("| Points | Set up and train one step, s | Peak, GB | Predict, s | Peak, GB |\n|--:|--:|--:|--:|--:|")
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            clouds.write(Path(folder, "tile.laz"), airborne_tile(size))
            train = _measure("train --data tile.laz --log_dir run --max_epoch 1 --epoch_sample 1", folder)
            predict = _measure("predict --model_path run --input tile.laz --output labelled.laz", folder)
        print(f"| {size:,} | {train} | {predict} |", flush=True)


def _measure(command: str, folder: str) -> str:
    started = time.perf_counter()
    gigabytes = in_new_process(_run, command, folder)
    return f"{time.perf_counter() - started:.1f} | {gigabytes:.1f}"


def _run(command: str, folder: str) -> float:
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        if pointasnl(command.split()):
            raise RuntimeError(f"pointasnl {command} failed")
    return peak_gigabytes()


if __name__ == "__main__":
    main(tuple(map(int, sys.argv[1:])) or SIZES)
