import numpy as np
import pytest
import tensorflow as tf

from pointasnl_tf.ops.pieces import in_pieces


@pytest.mark.parametrize("shape", [(3, 101, 2), (1, 1, 2), (0, 7, 2), (2, 0, 2)])
def test_pieces_give_the_whole_result_and_gradient(shape):
    @tf.function(input_signature=[tf.TensorSpec([None, None, 2])], autograph=False)
    def squares(values):
        with tf.GradientTape() as tape:
            tape.watch(values)
            output = in_pieces(tf.square, [values], 40_000, tf.float32)
        return output, tape.gradient(output, values)

    values = np.random.default_rng(0).random(shape, np.float32)
    output, gradient = squares(values)
    np.testing.assert_array_equal(output, values**2)
    np.testing.assert_array_equal(gradient, 2 * values)
