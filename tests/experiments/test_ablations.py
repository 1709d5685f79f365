"""Every ablation row of both papers, from its flags to its network."""

import functools
import json
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.experiments.flags import Flags
from pointasnl_tf.experiments.main import main
from support.c_server import serve
from support.scene_sets import write_s3dis, write_scannet
from support.toy_parts import write_shapenet_part
from support.toy_scenes import toy_scene
from support.toy_shapes import write_modelnet_hdf5

ON = {"adaptive_sampling": True, "use_nonlocal": True, "local_cell": "point_conv", "sampling": "farthest"}
NO_SHIFT = ON | {"adaptive_sampling": False}
LOCAL = NO_SHIFT | {"use_nonlocal": False}
CELLS = {
    "--local_cell none --AS False": NO_SHIFT | {"local_cell": "none"},
    "--use_nonlocal False --AS False": LOCAL,
    "--AS False": NO_SHIFT,
    "": ON,
    "--local_cell point_net --use_nonlocal False --AS False": LOCAL | {"local_cell": "point_net"},
    "--local_cell point_net --AS False": NO_SHIFT | {"local_cell": "point_net"},
    "--local_cell point_net": ON | {"local_cell": "point_net"},
    "--local_cell edge_conv --use_nonlocal False --AS False": LOCAL | {"local_cell": "edge_conv"},
    "--local_cell edge_conv --AS False": NO_SHIFT | {"local_cell": "edge_conv"},
    "--local_cell edge_conv": ON | {"local_cell": "edge_conv"},
}
SAMPLINGS = {
    "--sampling random --shift average": ON | {"sampling": "random", "adaptive_sampling": "average"},
    "--shift average": ON | {"adaptive_sampling": "average"},
    "--sampling random": ON | {"sampling": "random"},
}
ATTENTION = {
    "--search knn": {"search": "knn"},
    "--search ball": {"search": "ball"},
    "": {"search": "directional", "per_bin": 1, "attention_after": (3, 4, 5), "radii": (0.1, 0.2, 0.4, 0.8)},
    "--per_bin 2": {"per_bin": 2},
    "--per_bin 3": {"per_bin": 3},
    "--attention_after 1,2,3,4,5,6,7": {"attention_after": (1, 2, 3, 4, 5, 6, 7)},
    "--attention_after 2,3,4,5,6": {"attention_after": (2, 3, 4, 5, 6)},
    "--attention_after 2,4,6": {"attention_after": (2, 4, 6)},
    "--attention_after 1,4,7": {"attention_after": (1, 4, 7)},
    "--model pointnet2": {"attention_after": ()},
    "--model pointnet2 --attention_after 3,4,5": {"attention_after": (3, 4, 5)},
}
# {preset: {flags: the attributes that its network must have}}
TABLES = {
    "modelnet40": CELLS | SAMPLINGS,
    "scannet": CELLS
    | {
        "--decoder_nonlocal --repulsion paper": {
            "decoder_nonlocal": True,
            "repulsion": "paper",
            "repulsion_weight": 0.005,
        }
    },
    "scannet_grid": {"--model pointasnl_sem_seg": ON, "": ON},
    "pan_scannet": ATTENTION,
    "pan_s3dis": {"": {"feature_channels": 3}},
    "shapenet_part": {"": ON | {"num_categories": 16, "feature_channels": 3}},
    "pan_shapenet_part": {"": {"num_categories": 16, "feature_channels": 0, "up_axis": 1}},
}
ROWS = [(preset, flags) for preset, rows in TABLES.items() for flags in rows]
# These have each choice at least once.
QUICK_ROWS = [
    ("modelnet40", "--sampling random --shift average"),
    ("modelnet40", "--local_cell none --AS False"),
    ("modelnet40", "--local_cell point_net --use_nonlocal False --AS False"),
    ("scannet", "--local_cell edge_conv"),
    ("scannet", "--decoder_nonlocal --repulsion paper"),
    ("pan_scannet", "--search knn"),
    ("pan_scannet", "--search ball"),
    ("pan_scannet", "--per_bin 2"),
    ("pan_scannet", "--attention_after 1,4,7"),
    ("pan_scannet", "--model pointnet2 --attention_after 3,4,5"),
    ("pan_shapenet_part", ""),
]
WRITERS = {
    "modelnet40": functools.partial(
        write_modelnet_hdf5, names=pa.data_prep.BUILDERS["modelnet40"].classes.names, per_class=1, num_points=128
    ),
    "scannet": write_scannet,
    "s3dis": write_s3dis,
    "shapenet_part": functools.partial(write_shapenet_part, normals=True),
}


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    """The arguments of `train` for a row, on a tiny generated data set."""
    root = tmp_path_factory.mktemp("sets")
    for name, write in WRITERS.items():
        write(root / name)

    def of(preset, row):
        data = root / preset.removeprefix("pan_").removesuffix("_grid")
        return [f"--preset={preset}", *row.split(), f"--data={data}", f"--prepared_dir={root}", "--num_point=128"]

    return of


def set_up(arguments):
    config = Flags("train", pa.workflows.TrainingConfig).parse(arguments)
    return pa.workflows.plan_training(**config.values(*config.given))


def assert_is_the_row(network, preset, row):
    assert {name: getattr(network, name) for name in TABLES[preset][row]} == TABLES[preset][row]


def test_the_docs_give_every_row():
    docs = (Path(__file__).parents[2] / "docs" / "papers.md").read_text()
    assert [row for preset, row in ROWS if f"--preset {preset}" not in docs or f"{row}`" not in docs] == []


@pytest.mark.parametrize(("preset", "row"), QUICK_ROWS)
def test_a_rows_network_has_gradients_for_all_its_weights(arguments, preset, row):
    task = set_up(arguments(preset, row)).task
    assert_is_the_row(task.network, preset, row)
    inputs = np.random.default_rng(0).uniform(-0.3, 0.3, (2, 128, 3 + len(task.features))).astype(np.float32)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(task(inputs, training=True))) + sum(task.losses)
    assert all(np.isfinite(gradient).all() for gradient in tape.gradient(loss, task.trainable_variables))


@pytest.mark.parametrize(
    ("preset", "row", "message"),
    [
        ("pan_scannet", "--local_cell none", "`local_cell` would have no effect"),
        ("pan_scannet", "--attention_after 3,x", "`attention_after` takes whole numbers"),
        ("modelnet40", "--local_cell none --use_nonlocal False", "needs a local cell or a nonlocal one"),
        ("shapenet_part", "--model pointnet2", "cannot label parts"),
    ],
)
def test_a_row_that_makes_no_sense_is_refused(arguments, preset, row, message):
    with pytest.raises(ValueError, match=message):
        set_up(arguments(preset, row))


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "row"), list(dict.fromkeys(QUICK_ROWS + ROWS)))
def test_a_row_trains_saves_loads_and_exports(arguments, tmp_path, preset, row):
    one_step = ["--max_epoch=1", "--epoch_sample=2", "--batch_size=2", f"--log_dir={tmp_path}"]
    assert main(["train", *arguments(preset, row), *one_step]) == 0
    task = pa.tasks.load(tmp_path)
    assert_is_the_row(task.network, preset, row)
    points = toy_scene(100, side=0.5).xyz + np.random.default_rng(0).normal(0, 1e-3, (100, 3))  # Without ties.
    features = np.ones((100, len(task.features)))
    with serve(task.export(tmp_path / "serving")) as ask:
        served = ask("probabilities", points=points[None], **{"features": features[None]} if task.features else {})
    features /= [255 if name in pa.clouds.COLOR else 1 for name in task.features]
    expected = task.predict_points(tf.constant(points), tf.constant(features, tf.float32))[1]
    np.testing.assert_allclose(served["probabilities"][0], expected, atol=1e-3)


@pytest.mark.slow
def test_make_modelnet40_ends_with_the_papers_classifier_and_can_be_repeated(tmp_path, capsys):
    WRITERS["modelnet40"](tmp_path / "my data")
    variables = [f"DATA={tmp_path / 'my data'}", f"RUN={tmp_path / 'run'}", "FLAGS=--max_epoch 1 --epoch_sample 32"]
    dry_run = ["make", "--silent", "--dry-run", "--old-file=.venv/installed", "modelnet40", *variables]
    commands = subprocess.check_output(dry_run, cwd=Path(__file__).parents[2], text=True).splitlines()
    for command in 2 * commands:
        assert main([*shlex.split(command)[1:], f"--prepared_dir={tmp_path / 'prepared'}"]) == 0
    assert "New layers: none" in "".join(capsys.readouterr())
    start, finish = (pa.tasks.load(tmp_path / name).network for name in ("run/start", "run"))
    assert (start.thinning, finish.thinning) == (4, 1)
    assert_is_the_row(finish, "modelnet40", "")
    assert json.loads((tmp_path / "run/scores/metrics.json").read_text())["split"] == "test"
