import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pointasnl_tf import clouds
from support.scans import random_cloud


def test_every_sample_file_has_the_points_and_labels_that_its_source_lists(real_data):
    rows = dict(
        re.findall(r"^\| `(formats/\S+)` \|.*\| (.+) \|$", (real_data / "SOURCES.md").read_text(), re.MULTILINE)
    )
    assert set(rows) == {str(path.relative_to(real_data)) for path in real_data.glob("formats/*/*")}
    for name, description in rows.items():
        if name.endswith(".ptx"):
            with pytest.raises(ValueError, match=r"\.ptx is not supported.*\.laz, \.ply"):
                clouds.read(real_data / name)
            continue
        cloud = clouds.read(real_data / name)
        count, what = re.search(r"(\d+) (points|vertices|lines)", description).groups()
        has_first_line = what == "lines" and not re.search(r"first line `-?0\.", description)
        assert len(cloud) == int(count) - has_first_line, name
        found = dict(zip(*np.unique(cloud.labels, return_counts=True), strict=True)) if cloud.label_field else {}
        assert found == {int(id_): int(n) for id_, n in re.findall(r"(-?\d+): (\d+)", description)}, name
        if nan := re.search(r"(\d+) NaN", description):
            assert np.isnan(cloud.xyz).any(axis=1).sum() == int(nan[1]), name
        if faces := re.search(r"([1-9]\d*) faces", description):
            assert len(cloud.faces) == int(faces[1]), name


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A small valid file of each format that states its length."""
    folder, cloud = tmp_path_factory.mktemp("samples"), random_cloud()
    for suffix in (".las", ".laz", ".ply", ".pcd", ".npy"):
        clouds.write(folder / f"a{suffix}", cloud)
    clouds.write(folder / "a.pts", clouds.PointCloud(cloud.xyz))
    np.savez(folder / "a.npz", xyz=cloud.xyz)
    with h5py.File(folder / "a.h5", "w") as file:
        file["xyz"] = cloud.xyz
    (folder / "a.off").write_text("OFF\n200 1 0\n" + "0 1 2\n" * 200 + "3 0 1 2\n")
    return {path.suffix: path.read_bytes() for path in folder.iterdir()}


SUFFIXES = [".las", ".laz", ".ply", ".pcd", ".npy", ".pts", ".npz", ".h5", ".off"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.5, 0.97])
def test_an_empty_or_cut_off_file_is_refused_by_name(samples, tmp_path, suffix, share):
    path = tmp_path / f"cut{suffix}"
    path.write_bytes(samples[suffix][: int(share * len(samples[suffix]))])
    with pytest.raises(ValueError, match=f"cut{suffix}: "):
        clouds.read(path)


@pytest.mark.parametrize("suffix", [".las", ".laz", ".ply", ".pcd", ".npy", ".pts", ".off"])
@pytest.mark.parametrize("claim", [10**8, 10**9])
def test_a_header_that_claims_too_many_points_is_refused(samples, tmp_path, suffix, claim):
    data = samples[suffix]
    if suffix in (".las", ".laz"):
        data = data[:247] + claim.to_bytes(8, "little") + data[255:]
    else:
        data = re.sub(rb"\b200(?=[\n ,])", b"%d" % claim, data, count=2 if suffix == ".pcd" else 1)
    (tmp_path / f"big{suffix}").write_bytes(data)
    with pytest.raises(ValueError, match=f"big{suffix}: "):
        clouds.read(tmp_path / f"big{suffix}")


@pytest.mark.parametrize("suffix", [".las", ".laz", ".ply", ".pcd", ".pts", ".off"])
@given(changes=st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_gives_a_cloud_or_a_named_error(samples, tmp_path_factory, suffix, changes):
    data, path = bytearray(samples[suffix]), tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    for place, value in changes:
        data[int(place**3 * len(data))] = value  # Mostly in the header.
    path.write_bytes(data)
    try:
        assert len(clouds.read(path)) > 0
    except ValueError as error:
        assert path.name in str(error)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.laz"):
        clouds.read(tmp_path / "gone.laz")


@pytest.mark.parametrize("suffix", ["_sem_label.npy", ".labels", ".labels.ply"])
def test_labels_in_a_companion_file(tmp_path, suffix):
    cloud, companion = random_cloud(), tmp_path / f"room_01{suffix}"
    np.save(tmp_path / "room_01_vert.npy", cloud.xyz)
    with pytest.raises(FileNotFoundError, match=f"room_01_vert.npy.*room_01{suffix}"):
        clouds.read(tmp_path / "room_01_vert.npy", label_suffix=suffix)
    if suffix == ".labels":
        np.savetxt(companion, cloud.labels, "%d")
    else:
        np.save(companion, cloud.labels) if suffix.endswith("npy") else clouds.write(companion, cloud)
    (path,) = clouds.find_files(tmp_path, suffix)
    assert (clouds.read(path, label_suffix=suffix).labels == cloud.labels).all()
    np.save(path, cloud.xyz[1:])
    with pytest.raises(ValueError, match="200 labels for the 199 points"):
        clouds.read(path, label_suffix=suffix)


def test_finding_files_passes_over_what_is_no_cloud(tmp_path):
    for name in ("b.LAZ", "sub/a.ply", "README.txt", "._b.laz", ".cache/c.ply", "photo.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert clouds.find_files(tmp_path) == [tmp_path / "b.LAZ", tmp_path / "sub/a.ply"]


def test_the_package_needs_no_tensorflow():
    script = f"""
import sys, types
sys.modules["pointasnl_tf"] = types.ModuleType("pointasnl_tf")
sys.modules["pointasnl_tf"].__path__ = [{str(Path(clouds.__file__).parents[1])!r}]
import pointasnl_tf.clouds
print("tensorflow" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_each_file_of_a_folder_counts_once_and_what_is_left_out_is_named(tmp_path, caplog):
    for name in ("tiles/north/a.laz", "tiles/b.ptx", "tiles/README.md", "elsewhere/c.laz"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    links = {
        "again": "north",
        "north/loop": "..",
        "north/up": "../..",
        "copy.laz": "north/a.laz",
        "more": "../elsewhere",
    }
    for name, target in links.items():
        (tmp_path / "tiles" / name).symlink_to(target)
    assert clouds.find_files(tmp_path / "tiles") == [tmp_path / "tiles/more/c.laz", tmp_path / "tiles/north/a.laz"]
    assert all(name in caplog.text for name in ("b.ptx", "again", "loop", "copy.laz")) and "README" not in caplog.text
