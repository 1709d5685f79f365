import io

import numpy as np
import pytest
from matplotlib.figure import Figure

from pointasnl_tf import clouds
from support.scans import random_cloud


def draw(cloud, *arguments, **options):
    ax = clouds.draw(cloud, *arguments, ax=Figure().subplots(), **options)
    ax.figure.savefig(io.BytesIO(), dpi=20)
    return ax


def test_class_names_stay_text():
    names = {1: r"$\bad$", 2: "_hidden"}
    legend = draw(random_cloud(), class_names=names, title=r"$\worse$").get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [*names.values(), "3"]


def test_errors_are_red_unless_ignored():
    cloud = random_cloud()
    colors = draw(cloud, "error", np.ones(len(cloud)), ignore_labels=[3]).collections[0].get_facecolors()
    assert (colors[:, 1] < 0.2).sum() == (cloud.labels == 2).sum()


@pytest.mark.parametrize("by", ["color", "z", "intensity"])
def test_nan_rows_and_strays_do_not_spoil_the_frame(by):
    cloud = random_cloud()
    cloud.xyz[0], cloud.xyz[1] = np.nan, cloud.xyz[1] + 100_000
    ax = draw(cloud, by)
    assert len(ax.collections[0].get_offsets()) == len(cloud) - 1
    assert np.ptp(ax.get_xlim()) < 100


def test_benchmark_classes_differ_in_colour():
    assert len(np.unique(clouds.class_colors(np.arange(-1, 82)), axis=0)) == 83
