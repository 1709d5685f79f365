import numpy as np

import pointasnl_tf as pa
from support.toy_shapes import toy_shapes, toy_task


def test_sweeps_score_what_they_say_and_write_a_table_and_a_plot(tmp_path):
    task, data = toy_task(num_points=48), toy_shapes(30)
    noise = pa.tasks.noise_sweep(task, data)
    sparsity = pa.tasks.sparsity_sweep(task, data, counts=(2, 64))
    assert (list(noise.scores), list(sparsity.scores)) == ([0, 1, 10], [48, 2])
    np.testing.assert_array_equal(noise.scores[10].confusion, task.score(data, noise=10).confusion)
    np.testing.assert_array_equal(sparsity.scores[2].confusion, toy_task(num_points=2).score(data).confusion)

    noise.write(tmp_path / "noise")
    table = np.genfromtxt(tmp_path / "noise.csv", delimiter=",", names=True)
    assert dict(zip(table["noise_points"], table["accuracy"], strict=True)) == noise.accuracy
    pa.tasks.plot_sweeps(tmp_path / "both.png", {r"$\bad$": noise, "_other": noise})
    assert (tmp_path / "both.png").read_bytes() != (tmp_path / "noise.png").read_bytes()
