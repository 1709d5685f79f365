"""The optional CUDA kernels of the geometry ops. They are loaded only if POINTASNL_CUDA=1 asks for them."""

import os
import warnings
from pathlib import Path

import tensorflow as tf

LIBRARY = Path(__file__).with_name(f"libpointasnl_cuda_{tf.__version__}.so")


def load() -> bool:
    if os.environ.get("POINTASNL_CUDA") != "1":
        return False
    try:
        tf.load_op_library(str(LIBRARY))
    except tf.errors.NotFoundError as error:
        message = f"No CUDA kernels for TensorFlow {tf.__version__}, so GPUs run the portable ops. Run `make cuda`."
        warnings.warn(f"{message} ({error.message})", stacklevel=2)
        return False
    return True


LOADED = load()
