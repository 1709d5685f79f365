"""Dense maps, fused with what follows them in a unit."""

from collections.abc import Sequence

import tensorflow as tf

from pointasnl_tf.ops import device, library, precision
from pointasnl_tf.ops.checks import size_of
from pointasnl_tf.ops.form import is_compiled
from pointasnl_tf.ops.normalization import activate, column_sums, leaky_relu


def dense(
    inputs: Sequence[tf.Tensor],
    kernel: tf.Tensor,
    addend: tf.Tensor | None = None,
    affine: tf.Tensor | None = None,
    slope: float = 1.0,
) -> tf.Tensor:
    """concat(inputs) @ kernel + addend, and then `activate` if there is an affine map.

    Args:
        inputs: Tensors of shape (..., channels) that differ only in their channels. One with under 16, such as
            positions, is multiplied exactly whatever the `precision`.
        kernel: (all channels, units)
        addend: (..., units)

    Returns:
        (..., units)
    """
    if is_compiled(kernel):
        output = library.run("dense", list(inputs), kernel, addend, affine, slope)
        return library.shaped(output, *inputs[0].shape[:-1], kernel.shape[1])
    if affine is not None and addend is None:  # Scaling the kernel saves a pass over the output.
        return leaky_relu(tf.nn.bias_add(_product(inputs, kernel * affine[0]), affine[1]), slope)
    output = _product(inputs, kernel) if addend is None else _product(inputs, kernel) + addend
    return output if affine is None else activate(output, affine, slope)


def dense_with_sums(
    inputs: Sequence[tf.Tensor], kernel: tf.Tensor, addend: tf.Tensor | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """`dense` with no activation, and the `column_sums` of its output."""
    if is_compiled(kernel):
        output, sums = library.run("dense_with_sums", list(inputs), kernel, addend)
        return library.shaped(output, *inputs[0].shape[:-1], kernel.shape[1]), library.shaped(sums, 3, kernel.shape[1])
    output = dense(inputs, kernel, addend)
    return output, column_sums(output)


def _product(inputs: Sequence[tf.Tensor], kernel: tf.Tensor) -> tf.Tensor:
    if not device.is_gpu():
        return tf.matmul(tf.concat(inputs, axis=-1) if len(inputs) > 1 else inputs[0], kernel)
    products = []
    for tensor, rows in zip(inputs, tf.split(kernel, [size_of(tensor, -1) for tensor in inputs]), strict=True):
        with precision.use("exact" if precision.is_thin(tensor.shape[-1]) else precision.current()):
            products.append(precision.matmul(tensor, rows))
    return tf.add_n(products)


def _product_gradients(inputs: Sequence[tf.Tensor], kernel: tf.Tensor, gradient: tf.Tensor) -> list[tf.Tensor]:
    """The gradients of the inputs, the kernel and the addend."""
    by_input, first = [], 0
    for width in (size_of(tensor, -1) for tensor in inputs):
        by_input.append(library.run("dense_input_grad", gradient, kernel, first, width))
        first = first + width
    return [*by_input, library.run("dense_kernel_grad", list(inputs), kernel, gradient), gradient]


@library.gradient_of_product("Dense")
def _dense_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    *inputs, kernel, addend, affine, slope = op.inputs
    by_affine = None
    if library.present(affine) is not None:
        before = library.run("dense", inputs, kernel, addend, None, slope)
        gradient, by_affine = library.run("activate_grad", before, affine, slope, gradient)
    return library.input_gradients(op, *_product_gradients(inputs, kernel, gradient), by_affine)


@library.gradient_of_product("DenseWithSums")
def _dense_with_sums_gradient(op: tf.Operation, gradient: tf.Tensor, by_sums: tf.Tensor) -> list[tf.Tensor | None]:
    *inputs, kernel, _ = op.inputs
    gradient = library.run("add_sums_grad", op.outputs[0], gradient, by_sums)
    return library.input_gradients(op, *_product_gradients(inputs, kernel, gradient))
