"""Training runs in processes of their own, forked from one that has already imported TensorFlow."""

import contextlib
import json
import multiprocessing
import os
import socket

import numpy as np
import tensorflow as tf

import pointasnl_tf as pa
from support.toy_shapes import toy_shapes, toy_task

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "pointasnl_tf", "matplotlib.figure"])


@contextlib.contextmanager
def started(*calls):
    """Starts each (function, *arguments), and kills what is still running at the end."""
    processes = [_CONTEXT.Process(target=function, args=arguments) for function, *arguments in calls]
    for process in processes:
        process.start()
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.join()


def finish(*calls):
    with started(*calls) as processes:
        for process in processes:
            process.join(600)
            assert process.exitcode == 0


def cluster(count):
    """A TF_CONFIG for each of `count` workers on loopback."""
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
    workers = {"worker": [f"127.0.0.1:{port}" for port in ports]}
    return [json.dumps({"cluster": workers, "task": {"type": "worker", "index": index}}) for index in range(count)]


def strategy_for(place):
    """`place` is "one device", "two devices" or a TF_CONFIG."""
    if place == "two devices":
        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    if place != "one device":
        os.environ["TF_CONFIG"] = place
    return pa.training.default_strategy()


def make_task(place, **recipe):
    with strategy_for(place).scope():
        task = toy_task(**recipe)
        pa.layers.set_synchronized(task, True)
        task.compile()
    return task


def labelled_shapes():
    """Every third has an ignored class, so that the replicas' shares of the loss differ."""
    return [(shape, 99 if number % 3 == 0 else id_) for number, (shape, id_) in enumerate(toy_shapes(22))]


def train(log_dir, place, recipe, epochs):
    """Saves after every step, so that a kill at a random moment often meets a save."""
    task = make_task(place, **recipe)
    pa.training.train(task, labelled_shapes(), log_dir, toy_shapes(9, seed=1), epochs=epochs, checkpoint_minutes=0)


def fit(path, place, recipe):
    """The same through Keras's own loop."""
    task = make_task(place, **recipe)
    history = task.fit(task.dataset(labelled_shapes(), training=True), epochs=2, verbose=0)
    np.savez(path, *task.network.get_weights(), loss=history.history["loss"])
