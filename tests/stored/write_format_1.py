"""Writes format_1.tar.xz. It runs under version 0.3.0 (commit bad3622) and under no other: see README.md."""

import contextlib
import json
import os
import shutil
import signal
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

import pointasnl_tf as pa
from pointasnl_tf.data_prep import builder
from pointasnl_tf.experiments.main import main
from pointasnl_tf.training.loop import Loop
from pointasnl_tf.training.run_folder import RunFolder

sys.path.append(str(Path(__file__).parents[1]))
from support.scene_sets import write_s3dis
from support.toy_parts import write_shapenet_part
from support.toy_shapes import write_modelnet_hdf5
from support.villages import write_village

ARCHIVE = Path(__file__).with_name("format_1.tar.xz").resolve()
SOURCE_TIME = 1_700_000_000
PREPARED = "--prepared_dir prepared"
# For each run: its flags, and the step at which it is stopped.
RUNS = {
    "own_scenes": ("--data tiles --num_point 1024 --batch_size 2 --epoch_sample 200 --max_epoch 4", 205),
    "shapes": (f"--preset modelnet10 --data modelnet {PREPARED} --num_point 40 --batch_size 5 --max_epoch 2", 5),
    "parts": (
        f"--preset quick_shapenet_part --data shapenet {PREPARED} --num_point 64 --batch_size 2 --max_epoch 2",
        3,
    ),
    "rooms": (
        f"--preset quick_s3dis --data s3dis {PREPARED} --num_point 256 --epoch_sample 8 --max_epoch 2 "
        "--val_scenes hallway_2 --validate_every 1",
        3,
    ),
}
SOURCES = {
    "modelnet10": ("modelnet", {"num_points": 40}),
    "shapenet_part": ("shapenet", {}),
    "s3dis": ("s3dis", {}),
}


def rounded(values):
    """To about 30 levels, which a trained network survives."""
    step = 2.0 ** np.ceil(np.log2(values.std() / 4 + 1e-30))
    return np.ceil(values / step) * step if values.min() >= 0 else np.round(values / step) * step


def repeated(values):
    """The first 61 values over and over."""
    return np.resize(values.ravel()[:61], values.shape)


def train_halfway(name, flags, last_step):
    """Large variables are made compressible before each save, so that the archive stays small."""
    step, save = Loop._step, RunFolder.save

    def stopping_step(loop, iterator):
        if loop.progress.step + 1 == last_step:
            signal.raise_signal(signal.SIGINT)
        return step(loop, iterator)

    def compressible_save(folder, task, is_best=False):
        for variable in task.variables:
            if variable.ndim > 1 and variable.trainable:
                variable.assign((rounded if name == "own_scenes" else repeated)(variable.numpy()))
        for variable in task.optimizer.variables:
            if variable.ndim > 1:
                variable.assign(np.full(variable.shape, variable.numpy().mean()))
        save(folder, task, is_best)

    with mock.patch.object(Loop, "_step", stopping_step), mock.patch.object(RunFolder, "save", compressible_save):
        assert main(f"train {flags} --log_dir runs/{name}".split()) == 130
    shutil.rmtree(f"runs/{name}/tensorboard")


def finished(name, flags):
    """What this version makes of the rest of the run."""
    shutil.copytree(f"runs/{name}", "finished")
    assert main(f"train {flags} --log_dir finished".split()) == 0
    history = pa.tasks.load("finished/latest_model.keras").provenance.progress["history"]
    shutil.rmtree("finished")
    return history


def describe_prepared(data_set, source, settings):
    """The records' folder, and the text whose hash names it, with SOURCE in place of the download's path."""
    with mock.patch.object(builder.hashlib, "sha256", wraps=builder.hashlib.sha256) as sha256:
        made = pa.data_prep.make_builder(data_set, source, "prepared", **settings)
    key = sha256.call_args_list[0].args[0].decode().replace(str(made.source), "SOURCE")
    return {"source": source, "settings": settings, "folder": Path(made.data_dir_root).name, "key": key}


def latest(name):
    return pa.tasks.load(f"runs/{name}/latest_model.keras")


def write_answers():
    shapes = pa.data_prep.load("modelnet10", "modelnet", "test", "prepared", num_points=40)
    shape, category = pa.data_prep.load("shapenet_part", "shapenet", "test", "prepared")[0]
    room = pa.data_prep.load("s3dis", "s3dis", "test", "prepared")[0]
    np.savez(
        "answers.npz",
        own_scenes=latest("own_scenes").label("new.laz"),
        shapes=latest("shapes").probabilities([cloud for cloud, _ in shapes]),
        parts=latest("parts").labeling(shape, category)[1],
        rooms=latest("rooms").labeling(room, probabilities=True).probabilities,
        modelnet10=shapes[0][0].xyz,
        shapenet_part=shape.xyz,
        s3dis=room.xyz,
    )


def write_everything():
    for seed in range(4):
        write_village(Path(f"tiles/{seed}.laz"), seed, 30.0, (100 * seed, 0))
    write_village(Path("new.laz"), 9, 60.0)
    write_modelnet_hdf5(Path("modelnet"), pa.data_prep.BUILDERS["modelnet10"].classes.names)
    write_shapenet_part(Path("shapenet"))
    write_s3dis(Path("s3dis"))
    for path in Path().rglob("*"):
        os.utime(path, (SOURCE_TIME, SOURCE_TIME))
    runs = {}
    for name, (flags, last_step) in RUNS.items():
        train_halfway(name, flags, last_step)
        runs[name] = {"flags": flags, "stopped_at": last_step, "history": finished(name, flags)}
    prepared = {name: describe_prepared(name, *source) for name, source in SOURCES.items()}
    Path("contents.json").write_text(json.dumps({"runs": runs, "prepared": prepared}, indent=2))
    write_answers()


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


if __name__ == "__main__":
    assert pa.__version__ == "0.3.0"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_everything()
        with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
            archive.add(".", filter=without_owner)
