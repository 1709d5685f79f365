import keras
import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.clouds.units import Unit
from pointasnl_tf.tasks.scene_checks import usable
from support.scans import MAP_ORIGIN, street, write_las
from support.toy_scenes import ToySegmenter

STREET = street()
LOCAL = STREET.xyz - MAP_ORIGIN


@pytest.fixture(scope="module")
def task():
    """Untrained, so that its answers depend on every input."""
    keras.utils.set_random_seed(1)
    return pa.tasks.SceneSegmenter.from_clouds([STREET], make_network=ToySegmenter, num_points=1024)


def moved(xyz):
    return PointCloud(xyz, STREET.fields)


def test_map_coordinates_change_nothing(task):
    assert len(set(task.label(STREET))) == 2
    assert (task.label(moved(LOCAL)) == task.label(STREET)).all()


def test_a_file_that_states_feet_is_converted(task, tmp_path, caplog):
    path = write_las(tmp_path / "a.las", LOCAL / 0.3048, crs="EPSG:2992", intensity=STREET["intensity"])
    assert (task.label(path) == task.label(STREET)).mean() > 0.95  # Rounding moves some crops.
    assert not caplog.text


@pytest.mark.parametrize(
    ("factor", "unit"), [(1000, "mm"), (100, "cm"), (0.001, "km"), ((1 / 111_319, 1 / 110_574, 1), "deg")]
)
def test_a_scale_that_is_plainly_off_is_refused_until_stated(task, tmp_path, factor, unit):
    pa.clouds.write(tmp_path / "a.ply", moved(LOCAL * factor))
    with pytest.raises(ValueError, match=r"a\.ply is not at the model's scale.*`unit`"):
        task.label(tmp_path / "a.ply")
    assert (task.label(pa.clouds.read(tmp_path / "a.ply", unit=unit)) == task.label(STREET)).mean() > 0.97


def test_doubtful_scales_and_ranges_are_pointed_out(task, caplog):
    task.label(moved(LOCAL * (3.3, 3.3, 1)).with_fields(intensity=STREET["intensity"] - 2048.0))
    assert "apart" in caplog.text and "`unit`" in caplog.text
    assert "intensity runs from" in caplog.text


def test_a_real_file_in_degrees(task, real_data):
    cloud = pa.clouds.read(real_data / "formats/las/epsg_4326.las")
    assert set(task.label(cloud)) <= {2, 6}
    cloud.unit = None
    with pytest.raises(ValueError, match="`unit`"):
        task.label(cloud)


def test_context_in_degrees_lies_where_it_does_in_metres(task):
    whole = moved(LOCAL / (111_320, 110_574, 1))  # At the equator.
    whole.unit = Unit.named("deg")
    west = whole.xyz[:, 0] < np.median(whole.xyz[:, 0])
    tile, neighbor = whole.select(west), whole.select(~west)
    tile.unit = neighbor.unit = whole.unit
    assert usable(neighbor, beside=tile).xyz[:, 0].min() >= usable(tile).xyz[:, 0].max()
    assert len(task.label(tile, context=[neighbor])) == len(tile)
