"""Each job through Python, the command line and a portable export, on a small and a large input.

Python runs each job twice in a new process, and the first time includes opening the model and tracing. A command is
timed from start to exit. An export is timed after one request. Arguments pick the jobs whose names contain one of them.
"""

import contextlib
import dataclasses
import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import pointasnl_tf as pa
from pointasnl_tf.experiments.benchmarks.memory import in_new_process
from pointasnl_tf.experiments.benchmarks.serving import export_client
from pointasnl_tf.experiments.benchmarks.stopwatch import POINTASNL, seconds_of
from pointasnl_tf.experiments.benchmarks.workspace import CATEGORY, SCENE, SURVEY, Size, fill
from pointasnl_tf.experiments.commands import COMMANDS
from pointasnl_tf.experiments.flags import Flags

SIZES = (Size(points=20_000, shapes=12, steps=4), Size(points=400_000, shapes=240, steps=60))
_RUN = "--log_dir {out} --batch_size 4 --max_epoch 1 --epoch_sample {samples}"

_task = cache(lambda name: pa.tasks.load(f"{name}.keras"))


@dataclasses.dataclass(frozen=True)
class Job:
    name: str
    counted: str  # The field of `Size` that its work follows.
    call: Callable[[str, Size], object]  # It is given a new path to write to.
    command: str  # With {out} and {samples}, the samples in `Size.steps` steps of 4.
    served: tuple[str, str] | None = None  # A model, and the files to send to its export.


def _prediction(name: str, model: str, input: str = SCENE, counted: str = "points", **options: str) -> Job:
    flags = "".join(f" --{flag} {value}" for flag, value in options.items())
    command = f"predict --model_path {model}.keras --input {input} --output {{out}}{flags}"
    return Job(
        name,
        counted,
        lambda out, _: pa.tasks.predict_files(_task(model), input, out, **options),
        command,
        (model, input),
    )


def _workflow(name: str, counted: str, command: str) -> Job:
    """In Python it calls the function of `pa.workflows` that the command does."""

    def call(out: str, size: Size) -> None:
        word, *flags = _arguments(command, out, size)
        getattr(pa.workflows, COMMANDS[word].function)(Flags(word, COMMANDS[word].config).parse(flags))

    return Job(name, counted, call, command)


def _arguments(command: str, out: str, size: Size) -> list[str]:
    return command.format(out=out, samples=4 * size.steps).split()


def _robustness(out: str, _: Size) -> None:
    data = pa.data_prep.load("modelnet10", "modelnet10", "test", "prepared")
    for sweep in (pa.tasks.noise_sweep, pa.tasks.sparsity_sweep):
        sweep(_task("modelnet"), data).write(out)


def _explanation(out: str, _: Size) -> None:
    explanation = pa.tasks.explain(_task("deep"), SCENE)
    explanation.draw_shift(f"{out}/shift.png")
    explanation.draw_attention(f"{out}/attention.png")


JOBS = [
    _prediction("Label a survey, ready-made", "airborne", SURVEY),
    _prediction("Label a scene, default", "pyramid"),
    _prediction("Label a scene, compact", "compact"),
    _prediction("Label a scene, deep", "deep"),
    _prediction("Label a scene, segmenter on blocks", "blocks"),
    _prediction("Label a scene, Point Attention", "point_attention"),
    _prediction("Label a scene, two models vote", "voters"),
    _prediction("Label parts", "parts", category=CATEGORY),
    _prediction("Classify files", "classifier", "shapes", "shapes"),
    _prediction("Classify files, thinned", "thinned", "shapes", "shapes"),
    Job(
        "Score a scene",
        "points",
        lambda *_: pa.tasks.score_files(_task("pyramid"), "scans"),
        "evaluate --model_path pyramid.keras --data scans --dump_dir {out}",
    ),
    Job(
        "Score with noise and sparsity",
        "shapes",
        _robustness,
        "evaluate --model_path modelnet.keras --dataset modelnet10 --data modelnet10 --prepared_dir prepared "
        "--noise --sparsity --dump_dir {out}",
    ),
    _workflow("Train on scans", "steps", f"train --data scans {_RUN}"),
    _workflow("Train on shapes", "steps", f"train --data shapes {_RUN}"),
    _workflow("Adapt the ready-made model", "steps", f"train --pretrained airborne --data survey {_RUN}"),
    _workflow(
        "Start an airborne model", "", "train_airborne --data survey --landscapes 4 --max_minutes 0.001 --log_dir {out}"
    ),
    _workflow(
        "Two folds of S3DIS", "steps", f"six_fold --preset quick_s3dis --data s3dis --prepared_dir prepared {_RUN}"
    ),
    _workflow("Prepare S3DIS", "points", "prepare --preset s3dis --data s3dis --prepared_dir {out}"),
    Job("Explain", "points", _explanation, f"explain --model_path deep.keras --input {SCENE} --dump_dir {{out}}"),
    Job(
        "Export",
        "",
        lambda out, _: _task("pyramid").export(out),
        "export --model_path pyramid.keras --export_dir {out}",
    ),
]


def main(filters: Sequence[str] = ()) -> None:
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")  # As the command sets them.
    print("| Job | Input | Python, first | Python, again | Command | Export |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as parent:
        folders = [tempfile.mkdtemp(dir=parent) for _ in SIZES]
        for folder, size in zip(folders, SIZES, strict=True):
            with contextlib.chdir(folder):
                in_new_process(fill, size)
        for number, job in enumerate(JOBS):
            for folder, size in zip(folders[: len(SIZES) if job.counted else 1], SIZES, strict=False):
                if not filters or any(text in job.name for text in filters):
                    with contextlib.chdir(folder):
                        print(_row(number, size), flush=True)


def _row(number: int, size: Size) -> str:
    job = JOBS[number]
    arguments = _arguments(job.command, f"out_{number}_command", size)
    command = partial(subprocess.run, [POINTASNL, *arguments], capture_output=True)
    first, again, served = in_new_process(_in_python, number, size)
    times = first, again, seconds_of(lambda: command().check_returncode()), served
    cells = " | ".join("" if seconds is None else f"{seconds:.2f}" for seconds in times)
    amount = f"{getattr(size, job.counted):,} {job.counted}" if job.counted else ""
    return f"| {job.name} | {amount} | {cells} |"


def _in_python(number: int, size: Size) -> tuple[float, float, float | None]:
    """The seconds of the first call, the second, and the export."""
    job = JOBS[number]
    with contextlib.redirect_stdout(io.StringIO()):
        first, again = (seconds_of(partial(job.call, f"out_{number}_{turn}", size)) for turn in range(2))
    return first, again, _served(*job.served) if job.served else None


def _served(model: str, input: str) -> float:
    folder = Path.cwd().parent / f"serving_{model}"  # Every size has the same models, so one export serves them all.
    export = next(folder.glob("[0-9]*"), None) or _task(model).export(folder)
    label, files = export_client(export, _task(model).features), pa.clouds.Files.find(input)
    label(files[0].select(slice(500)))
    return seconds_of(lambda: list(map(label, files)))


if __name__ == "__main__":
    main(sys.argv[1:])
