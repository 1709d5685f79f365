import numpy as np
import pytest

from pointasnl_tf import clouds
from pointasnl_tf.clouds import PointCloud

XYZ = np.zeros((4, 3), np.float32)
SHADES = np.array([[0, 10, 255], [1, 2, 3], [200, 100, 50], [7, 7, 7]])


def test_fields_answer_to_every_spelling():
    cloud = PointCloud(
        XYZ, {"R": [1, 2, 3, 4], "scalar_Classification": [1.0, 2, 2, np.nan], "normals": np.ones((4, 3))}
    )
    assert cloud.xyz.dtype == np.float64
    assert list(cloud.fields) == ["red", "classification", "nx", "ny", "nz"]
    assert cloud["Red"].tolist() == [1, 2, 3, 4]
    assert cloud.labels.tolist() == [1, 2, 2, -1]


def test_two_fields_of_one_meaning_are_both_kept():
    cloud = PointCloud(XYZ, {"Intensity": np.arange(4), "reflectance": np.ones(4)})
    assert cloud["intensity"].tolist() == [0, 1, 2, 3]
    assert cloud["reflectance"].tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize(
    "stored", [SHADES / 255, SHADES.astype(np.uint8), SHADES.astype(np.float32), SHADES * 256, SHADES * 257]
)
def test_colour_gives_the_same_features_in_every_range(stored):
    cloud = PointCloud(XYZ, {"color": stored})
    np.testing.assert_allclose(cloud.features(clouds.COLOR), SHADES / 255, atol=1e-6)
    np.testing.assert_allclose(cloud.select(slice(1, 2)).features(clouds.COLOR), SHADES[1:2] / 255, atol=1e-6)


@pytest.mark.parametrize(("name", "brightest"), [("sample_c.las", 201), ("autzen-utm.las", 249)])
def test_colour_of_real_files(real_data, name, brightest):
    assert clouds.read(real_data / "formats/las" / name).features(["red"]).max() == pytest.approx(brightest / 255)


def test_a_missing_field_is_named_with_those_found():
    with pytest.raises(ValueError, match=r"no field 'intensity'.*red, green, blue"):
        PointCloud(XYZ, {"color": SHADES}).features(["intensity"])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "has no labels.*`label_field`"),
        ({"label": [0.5] * 4}, "0.5 .* no class id"),
        ({"label": ["a"] * 4}, "text"),
    ],
)
def test_bad_labels(fields, message):
    with pytest.raises(ValueError, match=message):
        _ = PointCloud(XYZ, fields).labels


def test_bad_shapes():
    with pytest.raises(ValueError, match=r"\(N, 3\)"):
        PointCloud(np.zeros((4, 2)))
    with pytest.raises(ValueError, match="3 values for 4 points"):
        PointCloud(XYZ).with_fields(label=[1, 2, 3])


@pytest.mark.parametrize(("brightest", "odd"), [(255, 65535), (1, 255), (65280, 65535)])
def test_one_odd_value_does_not_change_the_range_of_colour(brightest, odd):
    shades = np.random.default_rng(0).integers(0, 256, (100, 3)) / 255
    stored = (shades * brightest).round(6)
    stored[0, 0], shades[0, 0] = odd, 1
    np.testing.assert_allclose(
        PointCloud(np.zeros((100, 3)), {"color": stored}).features(clouds.COLOR), shades, atol=1e-5
    )
