"""PDAL and Open3D open what we write. `make check-readers` runs this, which needs both and the real sample files."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from pointasnl_tf import clouds
from pointasnl_tf.clouds.formats import FORMATS, LAS_SUFFIXES, WRITABLE

DATA = Path(os.environ["POINTASNL_TEST_DATA"]).resolve()
SAMPLES = [path for path in sorted([*DATA.glob("formats/*/*"), *DATA.glob("cases/*.las")]) if path.suffix in WRITABLE]
# Its GeoTIFF keys put the heights in feet, which PDAL overlooks until they stand as WKT.
MISREAD_BY_PDAL = "heights_in_feet.las"
OPEN3D = """
import sys, numpy, open3d
cloud = open3d.io.read_point_cloud(sys.argv[1])
numpy.savez(sys.argv[2], xyz=cloud.points, colors=cloud.colors, normals=cloud.normals)
"""


def by_pdal(path, folder):
    """The points and the coordinate system, or None if it cannot open the file."""
    text = {"type": "writers.text", "filename": str(folder / "pdal.csv"), "order": "X,Y,Z", "precision": 10}
    pipeline = json.dumps([str(path), text | {"keep_unspecified": False}])
    command = ["pdal", "pipeline", "--stdin", "--metadata", str(folder / "pdal.json")]
    if subprocess.run(command, input=pipeline, text=True, capture_output=True, check=False).returncode:
        return None
    stages = json.loads((folder / "pdal.json").read_text())["stages"]
    reader = next(stage for name, stage in stages.items() if name.startswith("readers"))
    return np.loadtxt(folder / "pdal.csv", delimiter=",", skiprows=1, ndmin=2), reader.get("srs", {})


def by_open3d(path, folder):
    subprocess.run([os.environ["OPEN3D_PYTHON"], "-c", OPEN3D, path, folder / "open3d.npz"], check=True)
    return dict(np.load(folder / "open3d.npz"))


def labelled(path, output, highest=6):
    cloud = clouds.read(path)
    answers = (np.arange(len(cloud)) % 2 * highest, np.ones(len(cloud)))
    clouds.write(output, cloud, *answers if FORMATS[output.suffix].holds_predictions else ())
    return output


@pytest.mark.parametrize("highest", [6, 74])
@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_pdal_finds_the_same_points_and_coordinate_system(path, highest, tmp_path):
    if (before := by_pdal(path, tmp_path)) is None or not len(before[0]):
        pytest.skip("PDAL cannot open the input")
    xyz, system = by_pdal(labelled(path, tmp_path / f"out{path.suffix}", highest), tmp_path)
    if ".copc" in path.name:  # PDAL reads its chunks in any order.
        xyz, before = np.unique(xyz, axis=0), (np.unique(before[0], axis=0), before[1])
    np.testing.assert_array_equal(xyz, before[0])
    if highest < 32:
        assert system.get("compoundwkt") == before[1].get("compoundwkt")
    elif path.name == MISREAD_BY_PDAL:
        assert '"EPSG","2263"' in system["horizontal"] and "foot" in system["units"]["vertical"]
    else:  # Keys that were turned into WKT may have other names for the same.
        assert (system.get("proj4"), system.get("units")) == (before[1].get("proj4"), before[1].get("units"))


@pytest.mark.parametrize(
    "path", [path for path in SAMPLES if path.suffix not in LAS_SUFFIXES], ids=lambda path: path.name
)
def test_open3d_finds_the_same_points(path, tmp_path):
    if not (before := by_open3d(path, tmp_path))["xyz"].any():
        pytest.skip("Open3D cannot open the input")
    for name, values in by_open3d(labelled(path, tmp_path / f"out{path.suffix}"), tmp_path).items():
        np.testing.assert_array_equal(values, before[name], name)


@pytest.mark.parametrize("suffix", [".laz", ".ply", ".pcd", ".csv", ".txt", ".xyz"])
@pytest.mark.parametrize("name", ["las/sample_c.las", "las/extrabytes.las", "ply/plant4.ply", "ply/15.2.23_19.ply"])
def test_both_open_a_conversion(name, suffix, tmp_path):
    cloud, output = clouds.read(DATA / "formats" / name), labelled(DATA / "formats" / name, tmp_path / f"out{suffix}")
    if suffix != ".xyz":
        np.testing.assert_allclose(by_pdal(output, tmp_path)[0], cloud.xyz, rtol=0, atol=1e-6)
    if suffix in (".ply", ".pcd", ".xyz"):
        found = by_open3d(output, tmp_path)
        np.testing.assert_allclose(found["xyz"], cloud.xyz, rtol=0, atol=1e-6)
        for key, names in (("colors", clouds.COLOR), ("normals", clouds.NORMAL)):
            if suffix != ".xyz" and names[0] in cloud:
                np.testing.assert_allclose(found[key], cloud.features(names), atol=0.003)
