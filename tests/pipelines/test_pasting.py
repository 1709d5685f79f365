import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.pipelines import Encoding, GridCrops
from support.toy_scenes import CLASSES, toy_segmenter

GROUND, POST, PUDDLE = range(3)
TERRAIN = Encoding(frame="center", scale=0.04 / 0.2, terrain=True)


def field():
    """Level ground with a post of 3 m, and a puddle."""
    x, y = np.random.default_rng(0).uniform(0, 40, (2, 40_000))
    ground = np.column_stack([x, y, np.full_like(x, 6.0)])
    labels = np.where(np.hypot(x - 30, y - 10) < 1.5, PUDDLE, GROUND)
    post = [(33 + side, 30.0, 6 + z) for z in np.arange(0.5, 3.01, 0.1) for side in (0, 0.25)]
    return pa.clouds.PointCloud(
        np.vstack([ground, post]), {"label": np.take(CLASSES.ids, np.r_[labels, [POST] * len(post)])}
    )


def crops(cloud, count):
    recipe = pa.training.Recipe.named("quick", augmentation="modern", pasted_objects=count)
    task = toy_segmenter(GridCrops(0.2, 512, upright=True), TERRAIN, recipe=recipe)
    return [values.numpy() for values in next(iter(task.training_stream([cloud]).batches(40)))]


def test_every_crop_gets_a_rare_object_that_stands_on_its_ground_and_no_rare_kind_of_ground():
    inputs, labels = crops(field(), 1)
    assert (labels == POST).any(axis=1).all()
    assert (labels == PUDDLE).any(axis=1).mean() < 0.2
    heights = inputs[..., 2] / TERRAIN.scale
    tops = [z[y == POST].max() - np.median(z[y == GROUND]) for z, y in zip(heights, labels, strict=True)]
    assert np.median(tops) == pytest.approx(3, abs=0.3)
    # Noise that only the surroundings had would give an object away.
    upright = [np.diff(np.sort(xyz[y == POST, 0]))[:5].min() for xyz, y in zip(inputs, labels, strict=True)]
    assert np.median(upright) > 0


def test_data_without_a_rare_class_is_left_as_it_is():
    cloud = field()
    assert (crops(cloud.select(cloud.labels == GROUND), 2)[1] == GROUND).all()


def test_pasting_needs_the_heights_above_the_ground():
    task = toy_segmenter(encoding=Encoding(), recipe=pa.training.Recipe(pasted_objects=1))
    with pytest.raises(pa.InputError, match="`pasted_objects` needs"):
        task.training_stream([field()])
