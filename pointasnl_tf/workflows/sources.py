"""What a data source gives to training and to evaluation. There are two: `OwnFiles` and `Benchmark`."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pointasnl_tf import clouds, tasks, training

TASK_KINDS = {tasks.ShapeClassifier: "shapes", tasks.SceneSegmenter: "scenes", tasks.PartSegmenter: "parts"}


def kind_of(task: tasks.Task) -> str:
    return next(kind for cls, kind in TASK_KINDS.items() if isinstance(task, cls))


@dataclasses.dataclass
class TrainingData:
    """Examples, and the defaults that their source has for a task that learns from them.

    Attributes:
        arguments: For the task's `from_clouds` or `from_shapes`.
        network_options: For its network, where that takes them.
        provenance: Fields of the task's `Provenance`.
        scratch_dir: Where scenes are laid out for cropping.
    """

    train: Sequence
    validation: Sequence = ()
    arguments: dict[str, Any] = dataclasses.field(default_factory=dict)
    network_options: dict[str, Any] = dataclasses.field(default_factory=dict)
    provenance: dict[str, Any] = dataclasses.field(default_factory=dict)
    scratch_dir: str | None = None


@dataclasses.dataclass
class ScoringData:
    """One worker's share of the examples to score.

    Attributes:
        description: Entries for metrics.json.
        num_seen: Counts the examples that the model has learned from, once they have been read.
        context: Gives the adjoining tiles of a scene.
        write_submission: Takes a folder, a scene's name and its class ids.
        official_mean_iou: The benchmark's own mean.
        watchers: Each is called with each scene and its answers.
        survey: Of the user's own scenes, to report on each file.
    """

    examples: Iterable
    description: dict[str, Any]
    num_seen: Callable[[], int]
    context: Callable[[clouds.PointCloud], Sequence[clouds.PointCloud]] | None = None
    write_submission: Callable[[Path, str, np.ndarray], None] | None = None
    official_mean_iou: Callable[[training.Scores], float] | None = None
    watchers: Sequence[Callable[[clouds.PointCloud, tasks.Labeling], None]] = ()
    survey: Any = None
