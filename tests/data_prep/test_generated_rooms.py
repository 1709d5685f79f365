import numpy as np
import pytest

from pointasnl_tf.data_prep.generated_rooms import CLASSES, furnished_room


@pytest.mark.parametrize("seed", range(4))
def test_a_room_has_every_class_and_its_furniture_stands_inside(seed):
    room = furnished_room(seed)
    assert set(room.labels) == set(CLASSES.ids)
    floor, furniture = room.xyz[room.labels == 0], room.xyz[room.labels > 1]
    assert (furniture.min(axis=0) > [0.05, 0.05, -0.03]).all()
    assert (furniture.max(axis=0)[:2] < floor.max(axis=0)[:2] - 0.05).all()


def test_the_seed_decides_the_room():
    np.testing.assert_array_equal(furnished_room(1).xyz, furnished_room(1).xyz)
    assert len(furnished_room(1)) != len(furnished_room(2))
