import keras
import numpy as np
import pytest

from pointasnl_tf import training
from support.toy_shapes import toy_shapes, toy_task


def watch(task, epochs):
    """The rate and the normalisation momentum at each step of a stock `fit`."""
    seen = []

    def note(batch, logs):
        seen.append((float(task.optimizer.learning_rate), float(task.network.unit.momentum.numpy())))

    task.compile()
    callback = keras.callbacks.LambdaCallback(on_train_batch_begin=note)
    task.fit(task.dataset(toy_shapes(12), training=True), epochs=epochs, callbacks=[callback], verbose=0)
    return np.array(seen).T


def test_the_release_schedules_take_effect_inside_fit():
    rates, momenta = watch(toy_task("release", learning_rate=1e-3, decay_step=8, decay_rate=0.1), epochs=5)
    stages = np.arange(15) * 4 // 8
    np.testing.assert_allclose(rates, np.maximum(1e-3 * 0.1**stages, 1e-5), rtol=1e-5)
    np.testing.assert_allclose(momenta, np.minimum(0.99, 1 - 0.5 ** (stages + 1)), rtol=1e-6)


def test_the_cosine_spans_the_epochs_given_to_fit():
    rates, _ = watch(toy_task("modern", learning_rate=0.1), epochs=2)
    np.testing.assert_allclose(rates, 0.001 + 0.099 * (1 + np.cos(np.pi * np.arange(6) / 6)) / 2, rtol=1e-5)


@pytest.mark.parametrize("change", [{"learning_rate": 0}, {"batch_size": -1}, {"optimizer": "lion"}])
def test_a_bad_recipe_is_refused_by_name(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        training.Recipe.named("release", **change)


@pytest.mark.parametrize(("steps", "last"), [(100, 0.9), (500, 0.95), (100_000, 0.98)])
def test_the_end_of_a_cosine_averages_as_many_batches_as_it_has_time_for(steps, last):
    schedule = training.CosineDecay(0.002, steps)
    assert [schedule.momentum(step) for step in (0, int(0.8 * steps), steps - 1)] == pytest.approx([0.9, 0.9, last])
