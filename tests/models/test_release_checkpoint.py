import zipfile

import numpy as np
import pytest
import tensorflow as tf

import pointasnl_tf as pa
from support.golden import GoldenCase


def write_checkpoint(folder, values):
    """In TensorFlow 1's format, with the kinds of optimiser state that the release saves."""
    values = values | {"batch": np.float32(3), "beta1_power": np.float32(1), "fc1/biases/Adam": values["fc1/biases"]}
    prefix = str(folder / "best_model.ckpt")
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=list(values), shape_and_slices=[""] * len(values), tensors=list(values.values())
    )
    return prefix


def test_the_releases_own_checkpoint_gives_its_logits(real_data, tmp_path):
    archive = real_data.parent / "release/golden/cls_as_checkpoint.zip"
    if not archive.exists():
        pytest.skip("the release's checkpoint is not beside the test data")
    zipfile.ZipFile(archive).extractall(tmp_path)
    case, network = GoldenCase("cls_as"), pa.models.load_release_checkpoint(tmp_path / "best_model.ckpt")
    np.testing.assert_allclose(network(case["points"]), case["logits"], atol=2e-3)


@pytest.mark.parametrize(
    ("name", "cls", "shifts", "suffix"),
    [
        ("cls", pa.models.PointASNLClassifier, False, ""),
        ("sem_seg", pa.models.PointASNLSegmenter, True, ".index"),
        ("sem_seg_res", pa.models.DeepPointASNLSegmenter, True, ".data-00000-of-00001"),
    ],
)
def test_the_variables_tell_the_network(name, cls, shifts, suffix, tmp_path):
    case = GoldenCase(name)
    network = pa.models.load_release_checkpoint(write_checkpoint(tmp_path, case.variables()) + suffix)
    assert (type(network), network.num_classes, network.adaptive_sampling) == (cls, case.meta["num_class"], shifts)
    np.testing.assert_allclose(network(case["points"])[:, :: case.meta["logits_stride"]], case["logits"], atol=5e-2)


def test_faulty_checkpoints_are_refused_by_name(tmp_path):
    values = GoldenCase("cls_as").variables()
    kept_points = {name: value for name, value in values.items() if not name.startswith("layer1/layer1/layer1/")}
    for faulty, message in [
        ({name: value for name, value in values.items() if name != "fc2/bn/gamma"}, "lacks variable fc2/bn/gamma"),
        (values | {"fc9/biases": np.zeros(2, "float32")}, "unknown variable fc9/biases"),
        (values | {"fc2/weights": np.zeros((2, 2), "float32")}, "fc2/weights has shape"),
        ({"fc1/biases": values["fc1/biases"]}, "none of the original code's three networks"),
        (kept_points, "exactly 512 points"),
    ]:
        write_checkpoint(tmp_path, faulty)
        with pytest.raises(ValueError, match=f"{tmp_path.name}.*{message}"):
            pa.models.load_release_checkpoint(tmp_path)

    (tmp_path / "best_model.ckpt.data-00000-of-00001").write_bytes(b"cut off")
    with pytest.raises(ValueError, match="not a whole TensorFlow checkpoint"):
        pa.models.load_release_checkpoint(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"missing\.ckpt"):
        pa.models.load_release_checkpoint(tmp_path / "missing.ckpt")
