import numpy as np
import pytest
from scipy.spatial import KDTree

import pointasnl_tf as pa
from pointasnl_tf.data_prep.landscapes import landscape
from pointasnl_tf.data_prep.landscapes.bodies import BUILDING, GROUND, VEGETATION, Body, Place
from pointasnl_tf.data_prep.landscapes.layout import KINDS
from pointasnl_tf.data_prep.landscapes.scanner import Scanner

EXACT = Scanner(density=20, num_strips=3, misalignment=0, noise=0, max_echoes=5, dead_zone=0.5)
PLACE = Place(20, 20, 0.5, 8, 5)


def scan(*bodies):
    cloud = EXACT.scan(np.random.default_rng(1), 40, lambda x, y: 0.1 * x, bodies)
    return cloud.select(~np.isin(cloud.labels, (7, 18)))


def test_pulses_meet_the_roof_and_the_walls_of_a_house_and_nothing_within():
    cloud = scan(Body(PLACE, BUILDING, 6, lambda u, v: 3 * (1 - np.abs(v)), base=2))
    x, y, z = cloud.xyz.T
    u, v = np.abs(PLACE.local(x - 20, y - 20))
    is_house, is_at_a_side = cloud.labels == BUILDING, np.abs(np.maximum(u, v) - 1) < 1e-3
    is_on_the_roof = np.abs(z - (11 - 3 * v)) < 0.06
    assert (is_on_the_roof | is_at_a_side)[is_house].all() and (is_house & ~is_on_the_roof).sum() > 100
    is_ground = cloud.labels == GROUND
    np.testing.assert_allclose(z[is_ground], 0.1 * x[is_ground], atol=1e-3)
    assert np.maximum(u, v)[is_ground].min() > 0.9


def test_a_pulse_through_foliage_numbers_its_echoes_from_the_top():
    cloud = scan(Body(PLACE, VEGETATION, 12, underside=4, cover=0.7, opacity=0.3, depth=1.5, num_layers=3))
    number, total = cloud["return_number"], cloud["number_of_returns"]
    assert total.max() == 4 and (number == total)[cloud.labels == GROUND].all()
    heights = [cloud.xyz[(total == 3) & (number == each), 2].mean() for each in (1, 2, 3)]
    assert heights == sorted(heights, reverse=True)


@pytest.mark.parametrize("kind", KINDS)
def test_a_landscape_depends_on_its_seed_alone_and_stands_on_its_ground(kind):
    cloud, again, other = (landscape(seed, kind, density=3, side=100) for seed in (3, 3, 4))
    np.testing.assert_array_equal(cloud.xyz, again.xyz)
    assert len(other) != len(cloud) and 10_000 < len(cloud) < 90_000 and np.isfinite(cloud.xyz).all()
    assert {2, 5} <= set(cloud.labels) <= {0, 1, 2, 5, 6, 7, 18}
    ground, plants = (cloud.xyz[cloud.labels == id_] for id_ in (GROUND, VEGETATION))
    below = ground[KDTree(ground[:, :2]).query(plants[:, :2])[1], 2]
    assert (plants[:, 2] > below).mean() > 0.9


@pytest.mark.parametrize("settings", [{"kind": "moon"}, {"density": 0}, {"side": 1e6}, {"density": 1e6}])
def test_bad_arguments_are_named(settings):
    with pytest.raises(pa.InputError, match=next(iter(settings))):
        landscape(0, **settings)
