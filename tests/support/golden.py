"""Numbers recorded from the original release. tests/golden/README.md describes them."""

import json
import zlib
from pathlib import Path

import numpy as np

from pointasnl_tf.models.release_checkpoint import network_from_release

FOLDER = Path(__file__).parents[1] / "golden"


class GoldenCase:
    def __init__(self, name):
        self.records = dict(np.load(FOLDER / f"{name}.npz"))
        self.meta = json.loads(str(self.records["meta"]))
        self.is_classifier = self.meta["model"] == "cls"

    def __getitem__(self, key):
        return self.records[key]

    def under(self, prefix):
        return {key.removeprefix(prefix): value for key, value in self.records.items() if key.startswith(prefix)}

    def variables(self):
        values = self.under("var/")
        for name, shape in self.meta["variables"]:
            if name.endswith("/weights"):
                rng = np.random.RandomState(zlib.crc32(f"{self.meta['seed']}:{name}".encode()))
                limit = np.sqrt(6 / (np.prod(shape[:-1]) + shape[-1]))
                values[name] = (rng.uniform(-1, 1, shape) * limit).astype("float32")
        return values

    def network(self, **kwargs):
        return network_from_release(self.variables(), self["points"].shape[2] - 3, dropout_rate=0.0, **kwargs)
