"""How much a model loses on a labelled tile that is changed to look like another survey.

    python -m pointasnl_tf.experiments.benchmarks.other_surveys runs/lidar tile.laz

Give several models before the file to average them. A change that a model refuses shows its message.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import pointasnl_tf as pa
from pointasnl_tf.clouds import PointCloud
from pointasnl_tf.errors import InputError

_FOOT = 0.3048


def _moved(cloud: PointCloud, xyz: np.ndarray, is_unit_known: bool = True) -> PointCloud:
    moved = PointCloud(xyz, dict(cloud.fields), unit=cloud.unit if is_unit_known else None)
    moved.label_field = cloud.label_field
    return moved


def _lifted(cloud: PointCloud, height: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> PointCloud:
    x, y, _ = (cloud.xyz - cloud.xyz.mean(axis=0)).T
    return _moved(cloud, cloud.xyz + np.outer(height(x, y), [0, 0, 1]))


def _denser(cloud: PointCloud, times: int) -> PointCloud:
    copies = cloud.select(np.tile(np.arange(len(cloud)), times))
    shifts = np.random.default_rng(0).normal(0, [0.08, 0.08, 0.02], copies.xyz.shape)
    return _moved(copies, copies.xyz + shifts)


def _intensity(cloud: PointCloud, factor: float) -> PointCloud:
    return cloud.with_fields(intensity=(cloud["intensity"] * float(factor)).clip(0, 65535).round().astype(np.uint16))


def _share(size: int, share: float) -> np.ndarray:
    return np.random.default_rng(0).random(size) < share


CHANGES: dict[str, Callable[[PointCloud], PointCloud]] = {
    "As it is": lambda cloud: cloud,
    "A slope of 30%": lambda cloud: _lifted(cloud, lambda x, y: 0.3 * x),
    "Hills of 2 m": lambda cloud: _lifted(cloud, lambda x, y: 2 * np.sin(x / 8) * np.cos(y / 8)),
    "Intensity / 8": lambda cloud: _intensity(cloud, 1 / 8),
    "Intensity x 16": lambda cloud: _intensity(cloud, 16),
    "Intensity in 8 bits": lambda cloud: _intensity(cloud, 255 / cloud["intensity"].max()),
    "A fifth of the points": lambda cloud: cloud.select(_share(len(cloud), 0.2)),
    "Five times as many": lambda cloud: _denser(cloud, 5),
    "Half of the points 10 cm higher": lambda cloud: _lifted(cloud, lambda x, y: 0.1 * _share(len(x), 0.5)),
    "Rounded to float32": lambda cloud: _moved(cloud, cloud.xyz.astype(np.float32).astype(np.float64)),
    "y up": lambda cloud: _moved(cloud, cloud.xyz[:, [0, 2, 1]] * [1, 1, -1], is_unit_known=False),
    "Feet, not stated": lambda cloud: _moved(cloud, cloud.xyz / _FOOT, is_unit_known=False),
    "Centimetres, not stated": lambda cloud: _moved(cloud, cloud.xyz * 100, is_unit_known=False),
}


def main(arguments: Sequence[str]) -> None:
    if len(arguments) < 2:
        raise SystemExit(__doc__)
    cloud = pa.clouds.read(arguments[-1])
    columns: list[Any] = [scores(pa.tasks.load(model), cloud) for model in arguments[:-1]]
    unchanged = np.mean([column["As it is"] for column in columns])
    print("| The tile | mIoU | Loss |\n|---|--:|--:|")
    for name in CHANGES:
        results = [column[name] for column in columns]
        if refusals := [result for result in results if isinstance(result, str)]:
            print(f"| {name} | Refused: {refusals[0]} | |")
        else:
            print(f"| {name} | {np.mean(results):.1f} | {unchanged - np.mean(results):.1f} |")


def scores(task: Any, cloud: PointCloud) -> dict[str, float | str]:
    """For each change, the mIoU in percent, or why the tile was refused."""
    results: dict[str, float | str] = {}
    for name, change in CHANGES.items():
        try:
            results[name] = 100 * task.score([change(cloud)]).mean_iou
        except InputError as error:
            results[name] = str(error)
    return results


if __name__ == "__main__":
    main(sys.argv[1:])
