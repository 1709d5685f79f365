import keras
import numpy as np
import pytest
import tensorflow as tf

import pointasnl_tf as pa
from pointasnl_tf.pipelines import Encoding, GridCrops
from support.scans import street

STREET = street()


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    network = pa.models.PointASNLSegmenter(3, 1)
    for weight in network.weights:
        if weight.dtype == "float32":  # So that no variable is at its initial value.
            weight.assign(weight + 0.01 * tf.random.stateless_uniform(weight.shape, (0, 0)))
    classes = pa.tasks.ClassTable(["roof", "tree", "ground"])
    pa.tasks.SceneSegmenter(network, classes, GridCrops(), Encoding(["intensity"])).save(folder / "best_model.keras")
    return pa.tasks.load_pretrained(folder)


def test_other_classes_keep_every_inner_layer_and_the_shared_outputs(pretrained, capsys):
    task = pa.tasks.SceneSegmenter.from_clouds([STREET], pretrained=pretrained, class_names=["ground", "roof"])
    inputs = np.random.default_rng(0).random((1, 256, 4), np.float32)
    np.testing.assert_allclose(task(inputs), pretrained.network(inputs).numpy()[..., [2, 0]], atol=1e-5)
    assert "New layers: none. Outputs kept for the classes: ground, roof" in capsys.readouterr().out


def test_other_features_renew_only_the_layers_that_see_them(pretrained, capsys):
    task = pa.tasks.SceneSegmenter.from_clouds(
        [STREET], pretrained=pretrained, encoding=Encoding(["intensity"], height=True)
    )
    np.testing.assert_array_equal(task.network.head.kernel, pretrained.network.head.kernel)
    fresh = capsys.readouterr().out.partition("New layers: ")[2].partition(". ")[0].split(", ")
    assert {name.partition("/")[0] for name in fresh} == {"level_1", "decoder_4"}


def test_nothing_in_common_is_refused(pretrained):
    other = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    with pytest.raises(ValueError, match="no layer in common"):
        pretrained.copy_into(other, pretrained.task.classes)


def test_a_release_checkpoint_keeps_all_but_its_outputs(tmp_path, monkeypatch, capsys):
    network = pa.models.DeepPointASNLSegmenter(21, 3)
    monkeypatch.setattr(pa.models, "load_release_checkpoint", lambda path: network)
    colored = STREET.with_fields(color=np.random.default_rng(0).random((len(STREET), 3)))
    task = pa.tasks.SceneSegmenter.from_clouds([colored], pretrained=pa.tasks.load_pretrained(tmp_path / "best.ckpt"))
    assert (task.features, task.network.num_classes) == (pa.clouds.COLOR, 2)
    assert "New layers: none. Outputs kept for the classes: none" in capsys.readouterr().out
