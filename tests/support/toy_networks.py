"""Putting a small network in the place of the real ones."""

from pointasnl_tf.models import NETWORKS


def replace_networks(monkeypatch, task, cls):
    """Every network that can do `task` ("shapes", "scenes" or "parts") becomes `cls`, and keeps its options."""
    for name, entry in NETWORKS.items():
        if task in entry.tasks:
            monkeypatch.setitem(NETWORKS, name, entry._replace(cls=cls))
