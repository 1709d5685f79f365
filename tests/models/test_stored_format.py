"""Saved models must keep loading: a change that fails here needs a new format version and a migration."""

import hashlib
import json
from pathlib import Path

import h5py
import keras
import pytest

import pointasnl_tf as pa

# Each network's serialised config, and a digest of the names and shapes in its weights file.
STORED = json.loads((Path(__file__).parent / "stored_format_1.json").read_text())


def layout_digest(network, path):
    network.save_weights(path)
    entries = []
    with h5py.File(path) as file:
        file.visititems(lambda name, item: entries.append((name, item.shape)) if hasattr(item, "shape") else None)
    return hashlib.sha256(repr(sorted(entries)).encode()).hexdigest()


@pytest.mark.parametrize("stored", STORED, ids=lambda stored: stored["config"]["class_name"])
def test_a_stored_config_still_gives_the_same_variables(stored, tmp_path):
    network = keras.saving.deserialize_keras_object(stored["config"])
    assert isinstance(network, getattr(pa.models, stored["config"]["class_name"]))
    assert layout_digest(network, tmp_path / "network.weights.h5") == stored["layout"]
