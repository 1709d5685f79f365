import struct

import numpy as np
import pytest
import trimesh

from pointasnl_tf import clouds

SQUARE = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n"


@pytest.mark.parametrize(("suffix", "options"), [(".off", {}), (".ply", {}), (".ply", {"encoding": "ascii"})])
def test_meshes_agree_with_trimesh(tmp_path, suffix, options):
    mesh = trimesh.creation.icosphere(1)
    mesh.export(tmp_path / f"a{suffix}", **options)
    cloud = clouds.read(tmp_path / f"a{suffix}")
    clouds.write(tmp_path / "b.ply", cloud, np.arange(len(cloud)))
    written = trimesh.load(tmp_path / "b.ply", process=False)
    for xyz, faces in ((cloud.xyz, cloud.faces), (written.vertices, written.faces)):
        np.testing.assert_allclose(xyz, mesh.vertices, atol=1e-6)
        np.testing.assert_array_equal(faces, mesh.faces)


@pytest.mark.parametrize(
    "content",
    [
        f"OFF4 2 0\n{SQUARE}3 0 1 2\n3 0 2 3\n",
        f"# made by hand\nOFF\n\n4 2 0\n{SQUARE}4 0 1 2 3 255 0 0\n3 0 0 1".replace("\n", "\r\n"),
        "COFF\n4 1 0\n" + SQUARE.replace("\n", " 9 8 7 255\n") + "4 0 1 2 3\n",
    ],
)
def test_kinds_of_off(tmp_path, content):
    (tmp_path / "a.off").write_bytes(content.encode())
    assert clouds.surface_area(clouds.read(tmp_path / "a.off")) == 1


def test_a_face_outside_the_vertices_is_refused(tmp_path):
    (tmp_path / "a.off").write_text(f"OFF\n4 1 0\n{SQUARE}3 0 1 4\n")
    with pytest.raises(ValueError, match=r"a\.off: a face refers"):
        clouds.read(tmp_path / "a.off")


def test_mixed_polygons_comments_and_other_elements_survive(tmp_path):
    header = (
        "ply\nformat binary_big_endian 1.0\ncomment crs EPSG:2154\nelement camera 1\nproperty float zoom\n"
        "element vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
        "element face 2\nproperty list uchar int vertex_indices\nproperty uchar flag\nend_header\n"
    )
    faces = struct.pack(">B3iB B4iB", 3, 0, 1, 2, 9, 4, 0, 1, 2, 3, 9)
    vertices = np.array(SQUARE.split(), ">f4").tobytes()
    original = header.encode() + struct.pack(">f", 2.5) + vertices + faces
    (tmp_path / "a.ply").write_bytes(original)
    cloud = clouds.read(tmp_path / "a.ply")
    clouds.write(tmp_path / "b.ply", cloud)
    assert clouds.surface_area(cloud) == 1.5
    assert (tmp_path / "b.ply").read_bytes() == original


def test_text_keeps_digits_beyond_its_declared_type(tmp_path):
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    original = f"ply\nformat ascii 1.0\nelement vertex 1\n{properties}end_header\n700000.123 4500000.456 1\n"
    (tmp_path / "a.ply").write_text(original)
    clouds.write(tmp_path / "b.ply", clouds.read(tmp_path / "a.ply"))
    assert (tmp_path / "b.ply").read_text() == original


def test_new_properties_have_the_types_and_names_that_readers_know(tmp_path):
    times = np.array([2**63 + 5, 7], np.uint64)
    cloud = clouds.PointCloud(np.eye(2, 3), {"color": np.eye(2, 3), "time": times, "valid": [True, False]})
    clouds.write(tmp_path / "a.ply", cloud, np.array([2, 6]), np.ones(2))
    lines = (tmp_path / "a.ply").read_bytes().partition(b"end_header")[0].decode().splitlines()
    assert [line.removeprefix("property ") for line in lines[6:]] == [
        *("uchar red", "uchar green", "uchar blue", "uint scalar_time_high", "uint scalar_time_low"),
        *("uchar scalar_valid", "int scalar_prediction", "float scalar_confidence"),
    ]
    output = clouds.read(tmp_path / "a.ply")
    assert (output["time_high"].astype(np.uint64) << 32 | output["time_low"] == times).all()
