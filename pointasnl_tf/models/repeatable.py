"""Running a step's ops in one fixed order on a CPU."""

from collections.abc import Callable

import keras
import tensorflow as tf

from pointasnl_tf.internals import in_fixed_order, sublayers
from pointasnl_tf.ops import device
from pointasnl_tf.ops.form import is_compiled


class RepeatableModel(keras.Model):
    """A model that, on one CPU device, runs its ops one after another, each still on all cores.

    Otherwise TensorFlow adds up three or more gradients in an order that depends on timing, and two runs drift apart.
    The compiled ops also take turns anyway, so handing them between TensorFlow's threads only costs time.
    A graph with loops, as the portable ops have, is left alone: in order, it would wait forever for a lone thread.
    """

    train_function: Callable | None
    predict_function: Callable | None

    def make_train_function(self, force: bool = False) -> None:
        if self.train_function is None or force:
            super().make_train_function(force)
            self.train_function = self._ordered(self.train_function)

    def make_predict_function(self, force: bool = False) -> None:
        if self.predict_function is None or force:
            super().make_predict_function(force)
            if not any(getattr(layer, "predicts_in_a_loop", False) for layer in [self, *sublayers(self, True)]):
                self.predict_function = self._ordered(self.predict_function)

    def _ordered(self, function: Callable | None) -> Callable | None:
        on_one_cpu = self.distribute_strategy.num_replicas_in_sync == 1 and not device.is_gpu()
        is_ordered = on_one_cpu and is_compiled(tf.constant(0.0))
        return in_fixed_order()(function) if function and is_ordered else function
