"""The Python examples of the manual and of the docstrings run, on small generated files and for few steps."""

import inspect
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import pointasnl_tf as pa
from public_names import PUBLIC_NAMES
from support.toy_parts import CATEGORIES, toy_part_shape
from support.toy_shapes import toy_task, write_modelnet_hdf5

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SCANS = [
    "a.laz",
    "b.laz",
    "new.laz",
    "tile.laz",
    "tiles/a.laz",
    "my_tiles/a.laz",
    "my_tiles/b.laz",
    "labelled_tiles/a.laz",
]


def with_examples(texts):
    found = {name: re.findall(r"^( *)```python\n(.*?)^\1```", text, re.DOTALL | re.MULTILINE) for name, text in texts}
    return {name: [inspect.cleandoc(f"\n{code}") for _, code in blocks] for name, blocks in found.items() if blocks}


MANUAL = with_examples((str(page.relative_to(ROOT)), page.read_text(encoding="utf-8")) for page in PAGES)
DOCSTRINGS = with_examples((name, member.__doc__) for name, member in PUBLIC_NAMES.items())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the examples take for the reader's own."""
    folder = tmp_path_factory.mktemp("examples")
    for seed, name in enumerate(SCANS):
        pa.clouds.write(folder / name, pa.data_prep.landscapes.landscape(seed, "village", density=6, side=50))
    for number in range(1, 10):
        pa.clouds.write(folder / f"chair_{number}.ply", toy_part_shape(next(iter(CATEGORIES)), seed=number))
    pa.clouds.write(folder / "meshes/shape.ply", shape_with_normals())
    class_names = pa.data_prep.BUILDERS["modelnet40"].classes.names
    write_modelnet_hdf5(folder / "modelnet40_normal_resampled", class_names, per_class=1, num_points=1024)
    for name in ("row_b", "row_c", "row_d"):
        (folder / name).mkdir()
        toy_task().save(folder / name / "best_model.keras")
    return folder


def shape_with_normals():
    rows = np.random.default_rng(0).normal(size=(1024, 6))
    return pa.clouds.as_cloud(rows, ("x", "y", "z", *pa.clouds.NORMAL))


@pytest.fixture(autouse=True)
def workspace(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    fit, train = pa.tasks.Task.fit, pa.training.train

    def short_fit(task, *arguments, **settings):
        return fit(task, *arguments, **settings | {"epochs": 1, "steps_per_epoch": 2})

    def short_train(task, *arguments, **settings):
        return train(task, *arguments, **settings | {"epochs": 1, "epoch_samples": 2 * task.recipe.batch_size})

    monkeypatch.setattr(pa.tasks.Task, "fit", short_fit)
    monkeypatch.setattr(pa.training, "train", short_train)


@pytest.mark.parametrize("page", MANUAL)
def test_a_page_runs_from_top_to_bottom(page):
    names = {}
    for code in MANUAL[page]:
        exec(code, names)


@pytest.mark.parametrize("name", DOCSTRINGS)
def test_a_docstring_runs(name):
    for code in DOCSTRINGS[name]:
        exec(code, {"np": np, "pa": pa})
