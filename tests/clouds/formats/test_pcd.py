import struct

import lzf
import numpy as np
import pypcd4
import pytest

from pointasnl_tf import clouds


def header(fields, types, counts, data):
    sizes = " ".join("4" for _ in fields.split())
    return (
        f"VERSION 0.7\nFIELDS {fields}\nSIZE {sizes}\nTYPE {types}\nCOUNT {counts}\nWIDTH 1\nHEIGHT 2\n"
        f"VIEWPOINT 1 2 3 1 0 0 0\nPOINTS 2\nDATA {data}\n"
    ).encode()


@pytest.mark.parametrize("packed", ["66051", repr(struct.unpack("<f", bytes([3, 2, 1, 0]))[0])])
def test_packed_colour_in_text(tmp_path, packed):
    (tmp_path / "a.pcd").write_bytes(
        header("x y z rgb", "F F F F", "1 1 1 1", "ascii") + f"0.1 2 3 {packed} \n".encode() * 2
    )
    clouds.write(tmp_path / "b.pcd", clouds.read(tmp_path / "a.pcd"))
    cloud = clouds.read(tmp_path / "b.pcd")
    assert [cloud[name][0] for name in clouds.COLOR] == [1, 2, 3]
    assert pypcd4.PointCloud.from_path(tmp_path / "b.pcd").metadata.size == (4, 4, 4, 4)


def test_a_compressed_field_of_many_values_and_the_grid_survive(tmp_path):
    data = np.array([0] * 6 + [1, 2, 3, 4], "<f4").tobytes()
    compressed = lzf.compress(data, 100)
    body = struct.pack("<II", len(compressed), len(data)) + compressed
    (tmp_path / "a.pcd").write_bytes(header("x y z pair", "F F F F", "1 1 1 2", "binary_compressed") + body)
    clouds.write(tmp_path / "b.pcd", clouds.read(tmp_path / "a.pcd"), np.array([7, 8]))
    written = pypcd4.PointCloud.from_path(tmp_path / "b.pcd")
    assert written.numpy()[:, 3:].tolist() == [[1, 2, 7], [3, 4, 8]]
    assert (written.metadata.count, written.metadata.height) == ((1, 1, 1, 2, 1), 2)
    assert written.metadata.viewpoint[:3] == (1, 2, 3)


@pytest.mark.parametrize(
    "start", ["VERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 2\n", "# old\nFIELDS x y z\n"]
)
def test_older_versions(tmp_path, start):
    (tmp_path / "a.pcd").write_text(f"{start}POINTS 2\nDATA ascii\n0 0 0\n1 2 3\n")
    assert clouds.read(tmp_path / "a.pcd").xyz.tolist() == [[0, 0, 0], [1, 2, 3]]


def test_the_top_byte_of_packed_colour_survives(tmp_path):
    body = struct.pack("<3f4B", 1, 2, 3, 48, 32, 16, 255) * 2
    (tmp_path / "a.pcd").write_bytes(header("x y z rgb", "F F F U", "1 1 1 1", "binary") + body)
    clouds.write(tmp_path / "b.pcd", clouds.read(tmp_path / "a.pcd"))
    assert (tmp_path / "b.pcd").read_bytes().endswith(b"binary\n" + body)


@pytest.mark.parametrize(("x", "data"), [(0.5, "binary"), (700_000.001, "ascii")])
def test_a_new_file_is_as_open3d_and_pcl_read_it(tmp_path, x, data):
    clouds.write(tmp_path / "a.pcd", clouds.PointCloud([[x, 2, 3]], {"normal": [[0.0, 0, 1]]}))
    written = pypcd4.PointCloud.from_path(tmp_path / "a.pcd")
    assert written.fields == ("x", "y", "z", "normal_x", "normal_y", "normal_z") and written.metadata.data.value == data
    assert written.numpy().tolist() == [[x, 2, 3, 0, 0, 1]]
