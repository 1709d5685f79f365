"""What a file claims is checked before memory is spent on it, and what it holds beyond its claim is not dropped."""

import io
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest

from pointasnl_tf import clouds
from support.scans import random_cloud

XYZ = random_cloud().xyz


def read_in_little_memory(path):
    tracemalloc.start()
    try:
        return clouds.read_all(path)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 50e6


@pytest.mark.parametrize(
    ("shape", "chunks", "message"),
    [
        ((240_000_000, 3), None, "cannot hold"),
        ((240_000_000, 3), True, "cannot hold"),
        ((3_000_000, 1, 3), True, "3,000,000 clouds"),
        ((50, 50_000_000), True, "for each point"),
        ((1000, 3), None, "never written"),
        ((1000, 3), (10, 3), "never written"),
    ],
)
def test_hdf5_points_that_were_never_written(tmp_path, shape, chunks, message):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("xyz", shape, "f4", chunks=chunks)
    with pytest.raises(ValueError, match=rf"a\.h5: .*{message}"):
        read_in_little_memory(tmp_path / "a.h5")


@pytest.mark.parametrize("shape", [(200_000_000,), (200, 1_000_000), (200, 1000, 1000)])
def test_a_large_unused_array_is_not_read(tmp_path, shape):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["xyz"] = XYZ
        file.create_dataset("other", shape, "f8")
    np.savez(tmp_path / "a.npz", xyz=XYZ, notes=np.array([{}]))
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.writestr("other.npy", header.getvalue())
    for name in ("a.h5", "a.npz"):
        (cloud,) = read_in_little_memory(tmp_path / name)
        assert (cloud.xyz == XYZ).all() and not cloud.fields


@pytest.mark.parametrize("kind", ["virtual", "link", "external"])
def test_hdf5_that_stands_for_another_file_is_refused(tmp_path, kind):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["xyz"] = XYZ
    with h5py.File(tmp_path / "a.h5", "w") as file:
        if kind == "virtual":
            layout = h5py.VirtualLayout(XYZ.shape, "f8")
            layout[:] = h5py.VirtualSource(tmp_path / "other.h5", "xyz", XYZ.shape)
            file.create_virtual_dataset("xyz", layout)
        elif kind == "link":
            file["xyz"] = h5py.ExternalLink(tmp_path / "other.h5", "xyz")
        else:
            file.create_dataset("xyz", XYZ.shape, "f8", external=[(tmp_path / "other.h5", 0, XYZ.nbytes)])
    with pytest.raises(ValueError, match=r"a\.h5: its 'xyz' is virtual or lies in another file"):
        clouds.read(tmp_path / "a.h5")


@pytest.mark.parametrize("data", ["ascii", "binary", "binary_compressed"])
def test_a_pcd_field_of_fifty_million_values(tmp_path, data):
    header = f"FIELDS x y z f\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 50000000\nPOINTS 1\nDATA {data}\n1 2 3 4\n"
    (tmp_path / "a.pcd").write_text(header)
    with pytest.raises(ValueError, match="50,000,003 values for each point"):
        read_in_little_memory(tmp_path / "a.pcd")


@pytest.mark.parametrize("cell", ["1" * 30_000 + "x", "1" * 300_000, " " * 30_000 + "x", '"' * 30_001])
def test_an_endless_cell(tmp_path, cell):
    (tmp_path / "a.csv").write_text(f"x,y,z\n1,2,3\n1,2,{cell}\n")
    with pytest.raises(ValueError, match=r"a\.csv: line 3 "):
        read_in_little_memory(tmp_path / "a.csv")


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".off"])
def test_rows_beyond_the_count_are_not_dropped(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    if suffix == ".off":
        path.write_text("OFF\n2000 0 0\n" + "0 1 2\n" * 2000)
    else:
        clouds.write(path, clouds.PointCloud(np.ones((2000, 3))))
    path.write_bytes(path.read_bytes().replace(b"2000", b"1000"))
    with pytest.raises(ValueError, match=r"declares 1,000 points.*left over"):
        clouds.read(path)
