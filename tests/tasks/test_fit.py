"""A task behaves under `compile` and `fit` as a Keras user expects."""

import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf

import pointasnl_tf as pa
from support.toy_scenes import toy_scene, toy_segmenter
from support.toy_shapes import toy_shapes, toy_task

SCENES, SHAPES = [toy_scene()], toy_shapes(8)
QUIET = {"steps_per_epoch": 2, "verbose": 0}
STOCK_LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


class Rates(keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.seen = []

    def on_train_batch_begin(self, batch, logs=None):
        self.seen.append(float(self.model.optimizer.learning_rate))


def first_batch(task):
    """Its labels, and the cross-entropy of each, by NumPy."""
    inputs, labels = (each.numpy() for each in next(iter(task.dataset(SCENES, training=True))))
    logits = task(inputs).numpy().astype(np.float64)
    losses = np.log(np.exp(logits).sum(axis=2)) - np.take_along_axis(logits, labels[..., None].clip(0), axis=2)[..., 0]
    assert (labels < 0).any()
    return inputs, labels, logits, losses


@pytest.mark.parametrize("given_as", ["batches", "clouds", "arrays"])
@pytest.mark.parametrize("class_weight", [{1: 5.0}, {"box": 5.0}])
def test_class_weight_weighs_each_point(given_as, class_weight):
    task = toy_segmenter()
    inputs, labels, _, losses = first_batch(task)
    task.compile()
    data = {"batches": [task.dataset(SCENES, training=True)], "clouds": [SCENES], "arrays": [inputs, labels]}[given_as]
    history = task.fit(*data, class_weight=class_weight, steps_per_epoch=1, verbose=0).history
    assert history["loss"][0] == pytest.approx((losses * np.where(labels == 1, 5, 1))[labels >= 0].mean(), rel=1e-4)


def test_a_class_weight_for_no_label_is_refused():
    task = toy_segmenter()
    task.compile()
    with pytest.raises(ValueError, match=r"key 6.*2 or 'lamp'"):
        task.fit(SCENES, class_weight={6: 2.0})


def test_a_stock_loss_and_metric_leave_out_unlabelled_points():
    task = toy_segmenter()
    _, labels, logits, losses = first_batch(task)
    task.compile("adam", STOCK_LOSS, ["accuracy"])
    history = task.fit(SCENES, validation_data=SCENES, steps_per_epoch=1, verbose=0).history
    assert history["loss"][0] == pytest.approx(losses[labels >= 0].mean(), rel=1e-4)
    assert history["accuracy"][0] == pytest.approx((logits.argmax(axis=2) == labels)[labels >= 0].mean(), rel=1e-4)
    assert np.isfinite(history["val_loss"][0])


@pytest.mark.parametrize("loss", ["sparse_categorical_crossentropy", keras.losses.SparseCategoricalCrossentropy()])
def test_a_loss_of_probabilities_is_refused(loss):
    with pytest.raises(ValueError, match="from_logits=True"):
        toy_task().compile(loss=loss)


@pytest.mark.parametrize("optimizer", ["adam", "momentum"])
def test_reduce_on_plateau_sets_the_rate_and_a_saved_task_keeps_it(tmp_path, optimizer):
    task, rates = toy_task(optimizer=optimizer), Rates()
    task.compile()
    plateau = keras.callbacks.ReduceLROnPlateau("loss", factor=0.5, patience=1, min_delta=99)
    task.fit(SHAPES, epochs=3, callbacks=[plateau, rates], **QUIET)
    assert rates.seen == pytest.approx([0.05] * 4 + [0.025] * 2)
    task.save(tmp_path / "task.keras")
    assert float(keras.saving.load_model(tmp_path / "task.keras").optimizer.learning_rate) == pytest.approx(0.0125)


def test_each_fit_runs_the_whole_schedule_unless_it_continues_one():
    task, rates = toy_task(), [Rates() for _ in range(3)]
    task.compile()
    task.fit(SHAPES, epochs=2, callbacks=rates[:1], **QUIET)
    task.fit(SHAPES, epochs=2, callbacks=rates[1:2], **QUIET)
    task.fit(SHAPES, initial_epoch=2, epochs=4, callbacks=rates[2:], **QUIET)
    assert rates[0].seen == rates[1].seen and rates[0].seen[0] == pytest.approx(0.05)
    assert rates[2].seen[0] == pytest.approx(0.05 * 0.505)


def test_a_batch_of_one_is_refused(tmp_path):
    task = toy_task(batch_size=1)
    task.compile()
    for train in (lambda: task.fit(SHAPES), lambda: pa.training.train(task, SHAPES, tmp_path, epochs=1)):
        with pytest.raises(ValueError, match=r"two samples or more.*`batch_size` is 1"):
            train()


def test_a_setting_that_is_changed_after_labelling_takes_effect():
    task, shapes = toy_segmenter(), toy_task()
    task.label(SCENES[0])
    task.voting = "majority"
    np.testing.assert_array_equal(
        *(each.labeling(SCENES[0]).confidence for each in (task, toy_segmenter(voting="majority")))
    )
    with pytest.raises(ValueError, match="voting is one of"):
        task.voting = "loudest"
    shapes.label(SHAPES[0][0])
    shapes.num_points = 8
    np.testing.assert_array_equal(*(each.probabilities([SHAPES[0][0]]) for each in (shapes, toy_task(num_points=8))))


@pytest.mark.parametrize("name", pa.models.NETWORKS)
def test_embeddings_are_what_the_last_layer_turns_into_logits(name):
    network = pa.models.NETWORKS[name].cls(5, 2)
    inputs = tf.random.stateless_normal([2, 70, 5 + network.num_categories], (0, 0))
    embeddings = network(inputs, embeddings=True).numpy()
    np.testing.assert_allclose(
        embeddings @ network.logits.kernel.numpy() + network.logits.bias.numpy(), network(inputs), atol=1e-4
    )
    assert network(keras.Input(inputs.shape[1:]), embeddings=True).shape == (None, *embeddings.shape[1:])


@pytest.mark.parametrize(
    "method",
    [pa.tasks.SceneSegmenter.from_clouds, pa.tasks.ShapeClassifier.from_shapes, pa.tasks.PartSegmenter.from_shapes],
)
def test_every_argument_is_named_typed_and_documented(method):
    for name, parameter in inspect.signature(method).parameters.items():
        assert parameter.kind != parameter.VAR_KEYWORD and parameter.annotation != parameter.empty
        assert f"    {name}: " in method.__doc__
