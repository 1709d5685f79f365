"""Every task's export, with a real network, against the task itself on the compiled ops."""

import json

import keras
import numpy as np
import pytest

import pointasnl_tf as pa
from support.c_server import RequestError, meta_graph, serve
from support.toy_parts import toy_part_shape, toy_part_task
from support.toy_scenes import BLOCKS, CLASSES, GRID, toy_scene, toy_segmenter
from support.toy_shapes import toy_task

MAP_OFFSET = [700_000, 4_500_000, 0]


def classifier():
    return pa.tasks.ShapeClassifier(pa.models.PointASNLClassifier(3), CLASSES, num_points=600, features=pa.clouds.COLOR)


def grid_segmenter():
    network = pa.models.CompactPointASNLSegmenter(3)
    return pa.tasks.SceneSegmenter(network, CLASSES, GRID, pa.pipelines.Encoding(pa.clouds.COLOR))


def pyramid_segmenter():
    encoding = pa.pipelines.Encoding(pa.clouds.COLOR, "center", terrain=True)
    return pa.tasks.SceneSegmenter(pa.models.PyramidSegmenter(3, encoding.channels), CLASSES, GRID, encoding)


def block_segmenter():
    return toy_segmenter(BLOCKS, pa.pipelines.Encoding(pa.clouds.COLOR, height=True))


@pytest.fixture(
    scope="module",
    params=[classifier, pytest.param(grid_segmenter, marks=pytest.mark.slow), pyramid_segmenter, block_segmenter],
)
def served(request, tmp_path_factory):
    keras.utils.set_random_seed(0)
    task = request.param()
    folder = task.export(tmp_path_factory.mktemp("serving"))
    with serve(folder) as ask:
        yield task, folder, ask


def scene(count):
    # Off the millimetre lattice, so that no two neighbours are equally near.
    cloud = toy_scene(count, side=1.5)
    cloud.xyz = cloud.xyz + np.random.default_rng(0).normal(0, 1e-3, (count, 3)) + MAP_OFFSET
    return cloud


def inputs(cloud):
    return {"points": cloud.xyz[None], "features": 255 * cloud.features(pa.clouds.COLOR)[None]}


def assert_answers_like_the_task(task, cloud, answer):
    if isinstance(task, pa.tasks.ShapeClassifier):
        labels, probabilities = task.label(cloud), task.probabilities([cloud])[0]
    else:
        labels, probabilities = (labeling := task.labeling(cloud)).ids, labeling.probabilities
    assert np.mean(answer["labels"][0] == labels) >= 0.999
    np.testing.assert_allclose(answer["probabilities"][0], probabilities, atol=1e-4)


def operations(folder):
    graph = meta_graph(folder).graph_def
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    return {node.op for node in nodes} - {function.signature.name for function in functions}


def test_the_graph_holds_only_stock_ops(served):
    used = operations(served[1])
    assert "GatherV2" in used
    assert not [name for name in used if "Pointasnl" in name or "PyFunc" in name or name.startswith("Xla")]


@pytest.mark.parametrize("count", [1, 50, 1500])
def test_a_process_without_python_answers_like_the_task(served, count):
    task, _, ask = served
    assert_answers_like_the_task(task, scene(count), ask("probabilities", **inputs(scene(count))))


def test_nan_rows_and_empty_clouds_get_the_unlabeled_id(served):
    task, _, ask = served
    cloud = scene(50)
    cloud.xyz[::7, 1] = np.nan
    assert_answers_like_the_task(task, cloud, ask("probabilities", **inputs(cloud)))
    for count in (0, 4):
        answer = ask("probabilities", points=np.full((1, count, 3), np.nan), features=np.ones((1, count, 3)))
        assert answer["labels"].shape == ((1,) if isinstance(task, pa.tasks.ShapeClassifier) else (1, count))
        assert (answer["labels"] == CLASSES.unlabeled_id).all()
        assert not answer["probabilities"].any()
    with pytest.raises(RequestError, match=r"3 columns \(red, green, blue\)"):
        ask("probabilities", points=np.ones((1, 4, 3)), features=np.ones((1, 4, 2)))


def test_a_part_segmenter_takes_the_category_as_its_last_feature(tmp_path):
    task, shape = toy_part_task(), toy_part_shape("table")
    shape.xyz[::7, 1] = np.nan
    points, features = shape.xyz[None], np.column_stack([shape.features(pa.clouds.NORMAL), np.ones(len(shape))])[None]
    folder = task.export(tmp_path, num_votes=2)
    assert not [name for name in operations(folder) if "Pointasnl" in name or "PyFunc" in name]
    assert json.loads((folder / "assets/inputs.json").read_text())["features"][3]["values"][1] == "table"
    with serve(folder) as ask:
        answer = ask("probabilities", points=points, features=features)
        labels, probabilities = task.labeling(shape, "table", num_votes=2)
        np.testing.assert_array_equal(answer["labels"][0], labels)
        np.testing.assert_allclose(answer["probabilities"][0], probabilities, atol=1e-5)
        for count in (0, 4):
            labels = ask(points=np.full((1, count, 3), np.nan), features=np.ones((1, count, 4)))["labels"]
            assert labels.tolist() == [[-1] * count]
        for wrong in (3, -1, 0.5, np.arange(len(shape))[:, None] % 2):
            with pytest.raises(RequestError, match="one whole number from 0 to 2"):
                ask(points=points, features=features * wrong)


def test_a_request_can_state_its_length_unit(tmp_path):
    task, cloud = toy_segmenter(), scene(500)
    in_feet = inputs(cloud) | {"points": cloud.xyz[None] / 0.3048, "meters_per_unit": [0.3048], "color_range": [255]}
    with serve(task.export(tmp_path)) as ask:
        assert_answers_like_the_task(task, cloud, ask("probabilities_with_units", **in_feet))


def test_a_compiled_export_runs_with_the_library_beside_it(tmp_path):
    task, cloud = toy_task(features=pa.clouds.COLOR), scene(50)
    folder = task.export(tmp_path, ops="compiled")
    library = f"assets.extra/{pa.ops.library_files()[0].name}"
    assert any("Pointasnl" in name for name in operations(folder))
    assert library in (folder / "README.txt").read_text()
    with serve(folder, folder / library) as ask:
        assert_answers_like_the_task(task, cloud, ask("probabilities", **inputs(cloud)))
