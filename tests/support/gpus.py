"""A simulated device list. The ops that it leads to still run on the CPU."""

import tensorflow as tf


def simulate_gpu(monkeypatch, is_visible=True):
    cpu, gpu = (tf.config.PhysicalDevice(f"/physical_device:{kind}:0", kind) for kind in ("CPU", "GPU"))

    def listing(*devices):
        return lambda kind=None: [each for each in devices if kind in (None, each.device_type)]

    monkeypatch.setattr(tf.config, "list_physical_devices", listing(cpu, gpu))
    monkeypatch.setattr(tf.config, "get_visible_devices", listing(cpu, gpu) if is_visible else listing(cpu))


def nodes_of(function, *specs, **options):
    """All nodes of a function's graph, also those within loops."""
    graph = tf.function(function, autograph=False, **options).get_concrete_function(*specs).graph.as_graph_def()
    return [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
