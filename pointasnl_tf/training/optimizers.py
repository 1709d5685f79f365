"""Keras's Adam, in a few ops for each variable."""

from typing import Any

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable("pointasnl_tf")
class Adam(keras.optimizers.Adam):
    """`keras.optimizers.Adam`, with the same arguments, variables and results. `weight_decay` makes it AdamW.

    Keras spends a dozen ops, each with a temporary, on every variable. With 20 million weights in 300 variables
    that is a large part of a training step on a CPU, and of the time to trace one. TensorFlow's fused update is not.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.amsgrad:
            raise ValueError("amsgrad is not supported: use keras.optimizers.Adam")

    def _clip_gradients(self, gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        return gradients if self.global_clipnorm else super()._clip_gradients(gradients)

    def _all_reduce_sum_gradients(
        self, pairs: list[tuple[tf.Tensor, tf.Variable]]
    ) -> list[tuple[tf.Tensor, tf.Variable]]:
        """Clips the replicas' sum. Keras clips each one's part, which differs from training on one device."""
        gradients, variables = zip(*super()._all_reduce_sum_gradients(pairs), strict=True)
        if self.global_clipnorm:
            gradients = tf.clip_by_global_norm(gradients, self.global_clipnorm)[0]
        return list(zip(gradients, variables, strict=True))

    def _apply_weight_decay(self, variables: list[keras.Variable]) -> None:
        """Left to `update_step`."""

    def _backend_update_step(self, gradients: list[tf.Tensor], variables: list[keras.Variable], rate: Any) -> None:
        dtype = variables[0].dtype
        rate, step = tf.cast(rate, dtype), tf.cast(self.iterations + 1, dtype)
        beta_1, beta_2, epsilon = (tf.constant(x, dtype) for x in (self.beta_1, self.beta_2, self.epsilon))
        scalars = (1 - rate * (self.weight_decay or 0), beta_1**step, beta_2**step, rate, beta_1, beta_2, epsilon)
        super()._backend_update_step(gradients, variables, scalars)  # Keras hands its third argument on.

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        kept, *scalars = learning_rate
        if self.weight_decay and self._use_weight_decay(variable):
            variable.assign(variable * kept, read_value=False)
        index = self._get_variable_index(variable)
        handles = (v.handle for v in (variable, self._momentums[index].value, self._velocities[index].value))
        names = ("var", "m", "v", "beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon", "grad")
        values = (*handles, *scalars, tf.convert_to_tensor(gradient))
        tf.raw_ops.ResourceApplyAdam(**dict(zip(names, values, strict=True)))
