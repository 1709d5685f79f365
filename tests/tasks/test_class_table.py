import numpy as np
import pytest

from pointasnl_tf.tasks import ClassTable


def test_ids_map_to_indices_and_others_are_ignored():
    table = ClassTable(["six", "zero", "two"], ids=[6, 0, 2], aliases=[(252, 2)])
    assert table.indices(np.array([0, 2, 6, 252, 255, -1, 3])).tolist() == [1, 2, 0, 2, -1, -1, -1]


def test_the_unlabeled_id_is_never_a_class():
    assert ClassTable("ab").unlabeled_id == -1
    assert ClassTable("ab", ids=[-1, 0]).unlabeled_id == -2


@pytest.mark.parametrize("wrong", [{"ids": [1, 1]}, {"ids": [1]}, {"aliases": [(5, 9)]}, {"unlabeled_id": 0}])
def test_contradictions_are_refused(wrong):
    with pytest.raises(ValueError, match="id"):
        ClassTable("ab", **wrong)
