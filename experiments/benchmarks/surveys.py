"""`pointasnl predict --pretrained airborne` from file to file: a small tile, a large one, and folders of tiles.

    python -m pointasnl_tf.experiments.benchmarks.surveys [start] [large] [options] [many]

Each command runs in a new process, on generated landscapes.
"""

import contextlib
import io
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.clouds.formats import las_writing, laz
from pointasnl_tf.experiments.benchmarks.memory import in_new_process, peak_gigabytes
from pointasnl_tf.experiments.benchmarks.stopwatch import POINTASNL, seconds_of
from pointasnl_tf.experiments.main import main as pointasnl
from pointasnl_tf.tasks.blocks import Partition
from pointasnl_tf.tasks.scene_labeler import SceneLabeler
from pointasnl_tf.workflows.tiling.job import Job

LARGE_POINTS = 20_000_000
TILE_COUNTS = (100, 1_000)
_SMALL_POINTS, _MAP_ORIGIN = 60_000, (700_000, 6_600_000, 0)
_PREDICT = "predict --pretrained airborne --input tiles --output labelled"
_STAGES = (
    (SceneLabeler, "_answers", "Network"),
    (laz, "decompress", "LAZ codec"),
    (laz, "compress", "LAZ codec"),
    (Partition, "gather", "Waiting for a block's cells and ground"),
    (Job, "label", "Tracing, checks and cutting into blocks"),
    (Job, "read", "Reading and hashing"),
    (Job, "write", "Summary, writing and hashing"),
    (las_writing, "_with_columns", "Summary, writing and hashing"),
)


def start(folder: Path) -> None:
    """The best of three."""
    cloud = _landscape(density=10, side=80)
    clouds.write(folder / "tiles/tile.laz", cloud.select(slice(_SMALL_POINTS)))
    commands: dict[str, list] = {
        "`pointasnl --help`": [POINTASNL, "--help"],
        "`import tensorflow`": [sys.executable, "-c", "import tensorflow"],
        f"`predict` on {_SMALL_POINTS:,} points": [POINTASNL, *_PREDICT.split()],
    }
    print("| Command | Seconds |\n|---|--:|")
    for name, command in commands.items():
        print(f"| {name} | {min(_seconds(command, folder) for _ in range(3)):.1f} |", flush=True)


def large(folder: Path) -> None:
    in_new_process(_write_large, folder / "tiles/tile.laz")
    began = time.perf_counter()
    stages, gigabytes = in_new_process(_run, folder, True)
    total = time.perf_counter() - began
    stages["Starting, loading and the rest"] = total - sum(stages.values())
    print(f"{LARGE_POINTS:,} points in {total:.1f} s, with a peak of {gigabytes:.2f} GB\n")
    print("| Stage | Seconds | Share |\n|---|--:|--:|")
    for name, seconds in stages.items():
        print(f"| {name} | {seconds:.1f} | {seconds / total:.0%} |", flush=True)


def options(folder: Path) -> None:
    """What the seams, the maps and a cluster cost on a folder of adjoining tiles."""
    import distributed  # The timed processes do not import it.

    cloud, places = _landscape(density=10, side=200), list(np.ndindex(3, 3))
    for row, column in places:
        clouds.write(folder / f"tiles/{row}_{column}.laz", _placed(cloud, 200, row, column))
    print(f"| {len(places)} tiles of {len(cloud):,} points | Seconds |\n|---|--:|")

    def print_row(name: str, *flags: str) -> None:
        print(f"| {name} | {_seconds([POINTASNL, *_PREDICT.split(), *flags], folder):.1f} |", flush=True)

    print_row("As they are")
    print_row("`--nocontext`", "--nocontext")
    print_row("With maps", "--dump_dir", "maps")
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        print_row("On two Dask workers", "--scheduler", cluster.scheduler_address)


def many(folder: Path) -> None:
    """Tiles of 150 m and about 2,500 points, which all see their neighbours."""
    print("| Tiles | Seconds | Peak, GB | Again, with all done, s |\n|--:|--:|--:|--:|")
    cloud, side = _landscape(density=0.1, side=150), 150
    for count in TILE_COUNTS:
        for name in ("tiles", "labelled"):
            shutil.rmtree(folder / name, ignore_errors=True)
        for number in range(count):
            clouds.write(folder / f"tiles/{number}.laz", _placed(cloud, side, *divmod(number, math.isqrt(count))))
        times = [time.perf_counter()]
        gigabytes = in_new_process(_run, folder)[1]
        times.append(time.perf_counter())
        in_new_process(_run, folder)
        first, again = np.diff([*times, time.perf_counter()])
        print(f"| {count:,} | {first:.0f} | {gigabytes:.2f} | {again:.0f} |", flush=True)


def _seconds(command: Sequence[str | Path], folder: Path) -> float:
    shutil.rmtree(folder / "labelled", ignore_errors=True)
    return seconds_of(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))


def _landscape(density: float, side: float) -> clouds.PointCloud:
    from pointasnl_tf.data_prep.landscapes import landscape  # The timed processes do not import it.

    return landscape(7, "village", density, side)


def _placed(cloud: clouds.PointCloud, side: float, row: int, column: int) -> clouds.PointCloud:
    """A copy that is mirrored so that its surfaces meet those of the copies around it."""
    is_mirrored = np.array([column % 2, row % 2, 0], bool)
    xyz = np.where(is_mirrored, side - cloud.xyz, cloud.xyz) + side * np.array([column, row, 0])
    return clouds.PointCloud(xyz + _MAP_ORIGIN, cloud.fields, unit=cloud.unit)


def _write_large(path: Path) -> None:
    """About a square kilometre, with the time and the intensity that surveys have."""
    cloud = _landscape(density=16, side=200)
    count = math.ceil(math.sqrt(LARGE_POINTS / len(cloud)))
    parts = [_placed(cloud, 200, *place) for place in np.ndindex(count, count)]
    xyz = np.concatenate([part.xyz for part in parts])[:LARGE_POINTS]
    fields = {name: np.resize(values, len(xyz)) for name, values in cloud.fields.items()}
    fields["gps_time"] = np.arange(len(xyz)) * 2e-6
    fields["intensity"] = np.random.default_rng(0).integers(200, 1200, len(xyz), np.uint16)
    clouds.write(path, clouds.PointCloud(xyz, fields, unit=cloud.unit))


def _run(folder: Path, is_split: bool = False) -> tuple[dict[str, float], float]:
    """The seconds of each stage if the time `is_split`, and the peak memory."""
    seconds: dict[str, float] = {}
    if is_split:
        _time_stages(seconds)
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        if pointasnl(_PREDICT.split()):
            raise RuntimeError(f"pointasnl {_PREDICT} failed")
    return seconds, peak_gigabytes()


def _time_stages(seconds: dict[str, float]) -> None:
    """A stage's time is without that of the stages within it. The next block is laid out beside the network."""
    running: list[str] = []

    def timed(stage: str, function: Callable) -> Callable:
        def call(*arguments: Any) -> Any:
            began = time.perf_counter()
            running.append(stage)
            result = function(*arguments)
            seconds[running.pop()] += (elapsed := time.perf_counter() - began)
            if running:
                seconds[running[-1]] -= elapsed
            return result

        seconds[stage] = 0.0
        return call

    for owner, name, stage in _STAGES:
        setattr(owner, name, timed(stage, getattr(owner, name)))


def main(arguments: Sequence[str]) -> None:
    for part in (start, large, options, many):
        if not arguments or part.__name__ in arguments:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))
            print()


if __name__ == "__main__":
    main(sys.argv[1:])
