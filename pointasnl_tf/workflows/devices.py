"""The devices and machines that a job runs on."""

import functools
import logging

import tensorflow as tf

from pointasnl_tf import layers, ops, tasks, training
from pointasnl_tf.errors import InputError
from pointasnl_tf.ops import device
from pointasnl_tf.workflows.config import DeviceSettings

logger = logging.getLogger(__name__)

_default_strategy = functools.cache(training.default_strategy)  # A process can join its cluster only once.


def choose_strategy(config: DeviceSettings) -> tf.distribute.Strategy:
    """That of the caller's scope, or else one over the GPUs that were asked for and the machines of TF_CONFIG."""
    if config.gpu is not None:
        gpus, wanted = tf.config.list_physical_devices("GPU"), [number for number in config.gpu if number != -1]
        if wanted == [0] and not gpus:  # The original code's commands all ask for GPU 0.
            logger.info("TensorFlow sees no GPU, so this runs on the CPU.")
        elif missing := [number for number in wanted if number not in range(len(gpus))]:
            raise InputError(f"`gpu` names GPU {missing[0]}, but TensorFlow sees {len(gpus)}, numbered from 0.")
        else:
            tf.config.set_visible_devices([gpus[number] for number in wanted], "GPU")
    return tf.distribute.get_strategy() if tf.distribute.has_strategy() else _default_strategy()


def with_precision(task: tasks.Task, config: DeviceSettings) -> tasks.Task:
    """The task, or a copy of it if the configuration asks for another precision."""
    if config.precision == "bfloat16" and not (ops.has_bfloat16() or device.is_gpu()):
        logger.info("These ops have no bfloat16 instructions on this processor, so they multiply in float32.")
    if config.precision is None or config.precision == task.network.compute_dtype:
        return task
    copy = tasks.with_settings(task)
    layers.set_precision(copy, config.precision)
    return copy
