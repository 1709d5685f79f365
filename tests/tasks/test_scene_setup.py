import numpy as np
import pytest

import pointasnl_tf as pa
from pointasnl_tf.clouds import COLOR, PointCloud
from support.scans import street, write_las
from support.toy_scenes import ToySegmenter

STREET = street()
RANDOM = np.random.default_rng(0)


def set_up(*data, **settings):
    return pa.tasks.SceneSegmenter.from_clouds(data, make_network=ToySegmenter, **settings)


def relabeled(ids):
    return STREET.with_fields(label=np.resize(ids, len(STREET)))


def test_zero_is_a_class_and_negative_ids_are_not():
    classes = set_up(relabeled([-1, 0, 2, 6, 255]), ignore_labels=[255]).classes
    assert (classes.ids, classes.unlabeled_id) == ((0, 2, 6), -1)


def test_class_zero_of_las_is_unlabelled_unless_asked_for(tmp_path):
    path = write_las(tmp_path / "a.las", STREET.xyz, classification=np.resize([0, 2, 6], len(STREET)))
    classes = set_up(path).classes
    assert (classes.ids, classes.names, classes.unlabeled_id) == ((2, 6), ("ground", "building"), 0)
    assert set_up(path, ignore_labels=[]).classes.ids == (0, 2, 6)


def test_merged_and_named_classes_and_their_weights(capsys):
    task = set_up(relabeled([1] * 16 + [3, 4]), label_map={3: 5, 4: 5}, class_names=["soil", "plant"])
    assert task.classes.indices(np.array([1, 3, 4, 5, 9])).tolist() == [0, 1, 1, 1, -1]
    assert task.class_weights == pytest.approx((1, 2), rel=0.01)
    assert "plant" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("cloud", "settings", "message"),
    [
        (relabeled([1]), {}, "two classes or more"),
        (relabeled(range(2000)), {}, "2,000 different values.*`label_field`"),
        (STREET, {"class_names": ["one"]}, "1 names for the 2 classes"),
        (STREET, {"label_map": {2: 3, 3: 6}}, "also merges away"),
        (STREET, {"features": ["label"]}, "cannot be a feature"),
        (STREET, {"features": ["rgb"]}, "no field 'red'; its fields are: intensity, label"),
        (PointCloud(STREET.xyz * (1e-5, 1e-5, 100), STREET.fields), {}, "degrees.*`unit`"),
    ],
)
def test_refusals(cloud, settings, message):
    with pytest.raises(ValueError, match=message):
        set_up(cloud, **settings)


def test_no_feature_gives_away_the_label_or_the_place(capsys):
    noise = RANDOM.random(len(STREET))
    fields = {"gps_time": noise, "point_source_id": noise, "my_score": noise, "nir": 0 * noise}
    task = set_up(STREET.with_fields(color=pa.clouds.class_colors(STREET.labels), **fields))
    assert task.features == ("intensity",)
    assert "colour gives away the labels" in capsys.readouterr().out
    assert task.encoding.features[0].relative
    in_decibels = STREET["intensity"] / 100 - 12
    (feature,) = set_up(STREET.with_fields(intensity=in_decibels)).encoding.features
    assert (feature.offset, 1 / feature.scale) == pytest.approx((in_decibels.mean(), in_decibels.std()), 0.01)


def test_a_field_is_taken_only_if_every_cloud_has_it():
    colored = STREET.with_fields(color=RANDOM.integers(0, 256, (len(STREET), 3)))
    assert set_up(colored).features == (*COLOR, "intensity")
    assert set_up(colored, STREET).features == ("intensity",)


@pytest.mark.parametrize("count", [0, 1, 3, 7])
def test_any_number_of_features(count):
    names = [f"band_{number}" for number in range(count)]
    cloud = STREET.with_fields(**{name: RANDOM.random(len(STREET)) for name in names})
    task = set_up(cloud, features=names)
    assert set(task.label(cloud)) <= {2, 6}
    if count:
        with pytest.raises(ValueError, match="no field 'band_0'; its fields are: intensity, label"):
            task.label(STREET)


def test_the_cell_follows_the_size_of_things_and_not_the_density_or_a_stray():
    def disc(num_points):
        xyz = np.random.default_rng(0).uniform(-10, 10, (num_points, 3)) * (1, 1, 0)
        return PointCloud(xyz, {"label": np.hypot(*xyz.T[:2]) // 2 % 2})

    dense, denser = disc(300_000), disc(1_200_000)
    stray = PointCloud(np.vstack([dense.xyz[:-1], dense.xyz[-1] + 1e5]), dense.fields)
    small = PointCloud(dense.xyz / 100, dense.fields)
    cell, *others = (set_up(cloud).cropping.cell_size for cloud in (dense, stray, denser, small))
    assert others == pytest.approx([cell, cell, cell / 100], rel=0.25)


def test_labels_as_fine_as_the_points_keep_every_point_without_shrinking_what_the_network_sees():
    x, y = np.mgrid[:150, :150].reshape(2, -1)
    task = set_up(PointCloud(np.column_stack([x, y, 0 * x]) * 0.2, {"label": (x + y) % 2}))
    spacing = task.provenance.spacing
    assert task.cropping.cell_size == pytest.approx(spacing / 2, rel=0.05) and task.cropping.cell_size < 0.2
    assert task.encoding.cell == pytest.approx(2 * task.cropping.cell_size)


@pytest.mark.parametrize("xyz", [STREET.xyz[:50], np.ones((50, 3)), STREET.xyz[:2]])
def test_tiny_and_degenerate_clouds(xyz):
    cloud = PointCloud(xyz, {"label": np.resize([1, 2], len(xyz))})
    task = set_up(cloud)
    assert task.cropping.num_points == 256
    assert np.isfinite(task.labeling(cloud).probabilities).all()


@pytest.mark.parametrize(
    ("pattern", "options", "low", "high"),
    [
        ("scannet_50k/scene0001_00_vert.npy", {"label_suffix": "_sem_label.npy"}, 0.01, 0.08),
        ("semantic_kitti/**/00/velodyne/000000.bin", {}, 0.05, 0.2),
        ("lidar_hd/*77060_627755*", {}, 0.08, 0.5),
    ],
)
def test_a_room_a_sweep_and_a_tile_get_their_own_cells(real_data, capsys, pattern, options, low, high):
    cropping = set_up(pa.clouds.read(next(real_data.glob(pattern)), **options)).cropping
    assert low <= cropping.cell_size <= high
    assert f"4,096 cells of {cropping.cell_size} m" in capsys.readouterr().out


def test_a_partly_labelled_file_with_class_colours(real_data):
    task = set_up(real_data / "formats/ply/b9_training.ply")
    assert (task.classes.ids, task.features) == ((0, 1, 2), ())


@pytest.mark.parametrize(
    ("point_format", "settings", "ids", "key_points"),
    [
        (3, {}, (2, 6, 19), 2),
        (3, {"ignore_labels": [0, 19]}, (2, 6), 2),
        (3, {"label_map": {2: 1}}, (1, 6, 19), 1),
        (3, {"ignore_labels": []}, (2, 6, 8, 12, 19), 8),
        (3, {"class_names": {8: "chair"}}, (2, 6, 8, 19), 8),
        (3, {"class_names": list("abcde")}, (2, 6, 8, 12, 19), 8),
        (6, {}, (2, 6, 8, 12, 19), 8),
    ],
)
def test_overlap_and_key_points_of_legacy_las_are_no_objects(tmp_path, point_format, settings, ids, key_points):
    path = write_las(
        tmp_path / "a.las", STREET.xyz, point_format, classification=np.resize([2, 6, 8, 12, 19], len(STREET))
    )
    classes = set_up(path, **settings).classes
    assert (classes.ids, classes.ids_at(classes.indices(np.array([8])))[0]) == (ids, key_points)
    assert settings or classes.names[-1] == "overhead structure"
