import sys

import numpy as np
import pye57
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from pointasnl_tf import clouds

LOCAL = np.random.default_rng(0).uniform(-9, 9, (100, 3)).astype(np.float32).astype(np.float64)
TURN = Rotation.from_euler("zx", [70, 5], degrees=True)
SHIFT = np.array([700_000.0, 4_500_000.0, 30.0])


@pytest.fixture
def two_scans(tmp_path):
    scan = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), LOCAL.T.copy(), strict=True))
    colors = {f"color{name}": np.arange(100, dtype=np.uint8) for name in ("Red", "Green", "Blue")}
    invalid = {"cartesianInvalidState": 2 * (np.arange(100) == 3).astype(np.int8)}
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(scan | colors | {"intensity": np.linspace(0, 1, 100, dtype=np.float32)})
        file.write_scan_raw(scan | colors | invalid, rotation=np.roll(TURN.as_quat(), 1), translation=SHIFT)
    return tmp_path / "a.e57"


def test_each_scan_of_an_e57_gets_its_pose(two_scans):
    cloud, expected = clouds.read(two_scans), np.vstack([LOCAL, TURN.apply(LOCAL) + SHIFT])
    expected[103] = np.nan
    np.testing.assert_allclose(cloud.xyz, expected, rtol=0, atol=1e-6)
    assert cloud["scan"].tolist() == [0] * 100 + [1] * 100 and cloud.unit.horizontal == 1
    np.testing.assert_allclose(cloud.features(["red", "intensity"])[99], [99 / 255, 1])


@pytest.mark.parametrize("share", [0.01, 0.5, 0.97])
def test_a_cut_off_e57_is_refused_and_left_alone(two_scans, share):
    two_scans.write_bytes(data := two_scans.read_bytes()[: int(share * two_scans.stat().st_size)])
    with pytest.raises(ValueError, match=r"a\.e57: it is cut off"):
        clouds.read(two_scans)
    assert two_scans.read_bytes() == data


@pytest.mark.parametrize("file_type", ["obj", "stl", "stl_ascii"])
def test_meshes_keep_their_surface(tmp_path, file_type):
    mesh, path = trimesh.creation.icosphere(1), tmp_path / f"a.{file_type[:3]}"
    mesh.export(path, file_type)
    cloud = clouds.read(path)
    assert len(cloud) == len(mesh.vertices) and clouds.surface_area(cloud) == pytest.approx(mesh.area)
    path.write_bytes(path.read_bytes()[:-30] if file_type != "obj" else path.read_bytes().replace(b"\nv ", b"\n# ", 1))
    with pytest.raises(ValueError, match=path.name):
        clouds.read(path)


def test_an_obj_with_materials_keeps_each_vertex_once_and_in_order(tmp_path):
    square = "v 0 0 {0} 1 0 0\nv 1 0 {0} 1 0 0\nv 1 1 {0} 1 0 0\nv 0 1 {0} 0 0 1\n"
    parts = ["mtllib missing.mtl\nvt 0 0\nvn 0 0 1\n", square.format(0), "usemtl a\nf -4/1/1 -3/1/1 -2/1/1 -1/1/1\n"]
    (tmp_path / "a.obj").write_text("".join([*parts, square.format(5), "usemtl b\nf 5 6 7\n"]))
    cloud = clouds.read(tmp_path / "a.obj")
    assert cloud.xyz[:, 2].tolist() == [0] * 4 + [5] * 4 and cloud["blue"].tolist() == [0, 0, 0, 1] * 2
    assert cloud.xyz[cloud.faces, 2].mean(axis=1).tolist() == [0, 0, 5] and clouds.surface_area(cloud) == 1.5


@pytest.mark.parametrize(("name", "module"), [("a.e57", "pye57"), ("a.stl", "trimesh.exchange.stl")])
def test_a_missing_library_names_the_extra(tmp_path, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).write_text("data")
    with pytest.raises(ValueError, match=r"pip install .pointasnl-tf\[formats\]"):
        clouds.read(tmp_path / name)
