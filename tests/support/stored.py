"""The files that version 0.3.0 stored: see tests/stored/README.md."""

import hashlib
import json
import tarfile
from pathlib import Path

_ARCHIVE = Path(__file__).parents[1] / "stored/format_1.tar.xz"


def unpack(folder):
    """Prepared data is found by a hash that covers its source's path, so it gets the name that it would have here."""
    with tarfile.open(_ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    for name, prepared in json.loads((folder / "contents.json").read_text())["prepared"].items():
        key = prepared["key"].replace("SOURCE", str((folder / prepared["source"]).resolve()))
        digest = hashlib.sha256(key.encode()).hexdigest()[:16]
        (folder / "prepared" / prepared["folder"]).rename(folder / "prepared" / f"{name}-{digest}")
    return folder
