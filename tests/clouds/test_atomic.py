import pytest

from pointasnl_tf.clouds import atomic_path


def test_a_failure_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "model.keras"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_folder_is_replaced_whole(tmp_path):
    for name in ("old", "new"):
        with atomic_path(tmp_path / "deep/set") as temporary:
            temporary.mkdir()
            (temporary / name).touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["deep", "new", "set"]
