"""Which files adjoin, and what each sees of the others."""

import itertools
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pointasnl_tf as pa
from pointasnl_tf.clouds import outline as outlines
from pointasnl_tf.clouds.units import Unit
from pointasnl_tf.workflows.tiling import margins as margin_module
from pointasnl_tf.workflows.tiling.margins import Margins
from pointasnl_tf.workflows.tiling.tiles import Tile, with_neighbors
from support.scans import MAP_ORIGIN, write_las, write_street
from support.toy_scenes import street_segmenter
from support.villages import village


@pytest.fixture(scope="module")
def task():
    return street_segmenter()


def contexts(task, folder):
    """For each file's stem, those of its neighbours, and the positions that it sees of them."""
    tiles = [Tile.locate(path, {}, None) for path in sorted(folder.glob("*.la?"))]
    margins, found = Margins(folder / "margins", {}), {}
    for tile, others in with_neighbors(tiles, task.reach.lowest, task.reach.dense).items():
        seen = [np.empty((0, 3)), *(part.xyz for part in margins.context(task, tile, others))]
        found[tile.path.stem] = ([other.path.stem for other in others], np.concatenate(seen))
    return found


@given(st.integers(0, 2**32), st.floats(0.1, 30))
def test_neighbours_are_those_that_comparing_every_pair_finds(seed, reach):
    random = np.random.default_rng(seed)
    lows = random.uniform(-200, 200, (60, 2))
    highs = lows + np.exp(random.uniform(0, 5, (60, 2)))
    tiles = [Tile(Path(str(number)), np.array(box)) for number, box in enumerate(zip(lows, highs, strict=True))]
    found = {(tile.path, each.path) for tile, others in with_neighbors(tiles, reach, reach).items() for each in others}
    expected = set()
    for first, second in itertools.permutations(tiles, 2):
        shared, areas = first.shared(second), (np.ptp(each.bounds, axis=0).prod() for each in (first, second))
        if (shared > -reach).all() and shared.clip(0).prod() < 0.25 * min(areas):
            expected.add((first.path, second.path))
    assert found == expected


def test_a_pile_of_scans_and_a_tile_in_another_unit_have_no_neighbours():
    square = np.array([[0.0, 0], [10, 10]])
    pile = [Tile(Path(str(number)), square + number / 1e4) for number in range(3000)]
    beside = [Tile(Path("m"), square + 500), Tile(Path("ft"), square + 510, Unit.named("ft")), Tile(Path("damaged"))]
    neighbors = with_neighbors([*pile, *beside], 5, 5)
    assert len(neighbors) == 3003 and not any(neighbors.values())


def test_border_points_see_the_adjoining_tiles_only_and_each_is_cut_once(task, tmp_path, monkeypatch):
    corners = {"a": (0, 0), "b": (21, 0), "c": (-1, 17), "far": (100, 0), "same": (1, 1)}
    for seed, (name, corner) in enumerate(corners.items()):
        write_street(tmp_path / f"{name}.laz", seed, corner)
    others = np.vstack([pa.clouds.read(tmp_path / f"{name}.laz").xyz for name in "bc"])
    reads, read = [], pa.clouds.read
    monkeypatch.setattr(margin_module.clouds, "read", lambda path: reads.append(path) or read(path))
    found = contexts(task, tmp_path)
    assert found["a"][0] == ["b", "c"] and found["far"][0] == [] and len(reads) == len(set(reads)) == 4

    reach, beyond = 0.15 * np.sqrt(512 / np.pi), (np.abs(others - MAP_ORIGIN - 10)[:, :2] - 10).max(axis=1)
    assert len(found["a"][1]) == pytest.approx(((beyond > 0) & (beyond < reach)).sum(), abs=5)


@pytest.mark.parametrize(("seed", "rise", "meet"), [(0, 0, True), (0, 3, False), (0, -47, False), (5, 0, False)])
@pytest.mark.parametrize("overlap", [0, 4])
def test_only_tiles_whose_surfaces_meet_give_context(task, tmp_path, seed, rise, meet, overlap):
    """The cut runs through roofs and trees. Another seed is another place with the same coordinates."""
    west, east = village(0), village(seed)
    east.xyz[:, 2] += rise
    pa.clouds.write(tmp_path / "a.laz", west.select(west.xyz[:, 0] < MAP_ORIGIN[0] + 21 + overlap))
    pa.clouds.write(tmp_path / "b.laz", east.select(east.xyz[:, 0] > MAP_ORIGIN[0] + 21))
    neighbors, seen = contexts(task, tmp_path)["a"]
    assert neighbors == ["b"] and bool(len(seen)) == meet


@pytest.mark.parametrize("suffix", ["las", "laz"])
@pytest.mark.parametrize("header", ["true", "stale", "with a stray"])
def test_a_header_gives_the_bounds_only_if_the_points_bear_it_out(tmp_path, monkeypatch, suffix, header):
    xyz = (np.random.default_rng(0).uniform(0, 100, (450_000, 3)) + MAP_ORIGIN).round(3)
    bounds = np.array([xyz[:, :2].min(axis=0), xyz[:, :2].max(axis=0)])
    xyz[77, 0] += 10_000 * (header == "with a stray")
    path = write_las(tmp_path / f"a.{suffix}", xyz, 0, crs="EPSG:2154")
    if header == "stale":
        with path.open("r+b") as file:
            file.seek(179)
            file.write(struct.pack("<4d", 100, 0, 100, 0))
    if header == "true":
        monkeypatch.setattr(outlines, "read", None)
    found, unit = outlines.outline(path)
    np.testing.assert_allclose(found, bounds, rtol=0, atol=1e-6)
    assert unit == Unit.named("m")
