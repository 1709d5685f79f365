"""The configuration of a training run. config.py explains the settings' `needs`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pointasnl_tf.choices import Augmentation, OptimizerName, RecipeName
from pointasnl_tf.workflows.config import FilePath, LabeledDataSettings
from pointasnl_tf.workflows.setting_text import parse_class_names, parse_label_sets
from pointasnl_tf.workflows.settings import Config, setting


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Config):
    """The network, and the choices of the papers' ablations."""

    model: str | None = setting(
        "The network, as in pyramid, pointasnl_cls, pointasnl_sem_seg, pointasnl_sem_seg_res, pointasnl_part_seg, "
        "pointasnl_compact, point_attention or pointnet2. Default: the preset's, or by the data.",
        needs="model",
    )
    pretrained: FilePath | Any = setting(
        "What to start from: airborne, a model, a run folder or an original checkpoint."
    )
    adaptive_sampling: bool | None = setting(
        "PointASNL's cell. Default: true, but for pyramid.", needs="adaptive_sampling", flag="AS"
    )
    shift: Literal["learned", "average"] | None = setting(
        "PointASNL: how adaptive sampling weighs a sample's neighbours. Default: learned.", needs="shift"
    )
    sampling: Literal["farthest", "random"] | None = setting(
        "PointASNL: how the first samples are picked. Default: farthest.", needs="sampling"
    )
    local_cell: Literal["point_conv", "point_net", "edge_conv", "none"] | None = setting(
        "PointASNL. Default: point_conv.", needs="local_cell"
    )
    use_nonlocal: bool | None = setting(
        "PointASNL: nonlocal cells in the encoder. Default: true, but for pyramid and pointasnl_compact.",
        needs="use_nonlocal",
    )
    thinning: int | None = setting(
        "pointasnl_cls: 2 or 4 keeps one in so many centers. 4 trains about 4 times as fast. Default: 1.",
        needs="thinning",
    )
    decoder_nonlocal: bool | None = setting(
        "PointASNL's segmenters: nonlocal cells in the decoder, as in the paper.", needs="decoder_nonlocal"
    )
    repulsion: Literal["release", "paper", "none"] | None = setting(
        "PointASNL's segmenters: whose formula. Default: release.", needs="repulsion"
    )
    feature_waves: bool | None = setting(
        "pointasnl_compact: the head also takes Fourier features. Default: true.", needs="feature_waves"
    )
    search: Literal["directional", "knn", "ball"] | None = setting(
        "point_attention: how neighbours are found. Default: directional.", needs="search"
    )
    per_bin: int | None = setting("point_attention: neighbours in each of 16 directions. Default: 1.", needs="per_bin")
    attention_after: Sequence[int] | None = setting(
        "Layers that attention follows, or none. Default: 3,4,5, and none for pointnet2.", needs="attention_after"
    )
    radii: Sequence[float] | None = setting("The four levels' search radii, in the network's units.", needs="radii")
    make_network: Callable | None = None  # In place of all these: see the tasks' `from_clouds` and `from_shapes`.


@dataclass(frozen=True, kw_only=True)
class RecipeSettings(Config):
    recipe: RecipeName | Any = setting("How to train. Default: the preset's, or by the data.")  # Or a `Recipe`.
    batch_size: int | None = setting("Samples in a step, over all devices.", minimum=1)
    optimizer: OptimizerName | None = setting("Default: muon (quick, adapt), or else adam.")
    learning_rate: float | None = setting(
        "The first rate. Default: 0.001, 0.002 (modern), 0.01 (quick) or 0.0002 (adapt)."
    )
    label_smoothing: float | None = setting("Default: 0.2 (modern), or else none.", minimum=0)
    augmentation: Augmentation | None = setting("survey also imitates other densities, slopes and sensors.")
    pasted_objects: int | None = setting(
        "Scenes: objects of rare classes to paste into each crop. It suits streets.", needs="scenes", minimum=0
    )
    drop_points: bool | None = setting(
        "Shapes: drop up to 87.5% of the points. Default: only with the original augmentation.", needs="shapes"
    )
    mirror: bool | None = setting("Shapes: mirror half of them in x.", needs="shapes")
    momentum: float | None = setting("Of the momentum optimiser. Default: 0.9.", needs="momentum", minimum=0)
    decay_step: int | None = setting(
        "Samples between two drops of the release recipe's rate.", None, "staircase", minimum=1
    )
    decay_rate: float | None = setting("The factor of each drop.", needs="staircase")


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(RecipeSettings, NetworkSettings, LabeledDataSettings):
    """The settings of `train` and `plan_training`, which are the flags of `pointasnl train`."""

    val_data: FilePath | None = setting("Files that pick the best model. Default: 15% of the data.", needs="own")
    val_fraction: float | None = setting(
        "The share of the training data that picks the best model.", needs=("own", "shapes"), minimum=0
    )
    val_scenes: Sequence[str] | None = setting("Scenes that pick the best model.", needs="benchmark scenes")
    train_scenes: Sequence[str] | None = setting(
        "Scenes to train on. Default: the benchmark's.", needs="benchmark scenes"
    )
    trainval: bool | None = setting("Train on the validation split too.", needs=("benchmark scenes", "parts"))
    class_names: Sequence[str] | Mapping[int, str] | None = setting(
        "Names in order of id, or pairs as in 2:ground,6:roof.", needs="own scenes", parse=parse_class_names
    )
    label_sets: Mapping[int, Sequence[int]] | None = setting(
        "Ids that allow several classes, as in 30:1+5,31:1+5+6.", needs="own scenes", parse=parse_label_sets
    )
    features: Sequence[str] | None = setting("Fields to learn from, as in rgb,intensity, or none.", needs="own")
    rotation: bool | None = setting(
        "Shapes: turn and tilt them. Default: your own, but no benchmark's.", needs="shapes"
    )
    classes: Any = None  # For own scenes, as in `SceneSegmenter.from_clouds`.
    encoding: Any = None

    log_dir: FilePath = setting("The run's folder: models, logs and curves.", "log")
    epochs: int | None = setting("Epochs to train.", flag="max_epoch", minimum=1)
    max_minutes: float | None = setting("A time budget, to which the schedule is fitted.")
    epoch_samples: int | None = setting("Samples in an epoch.", flag="epoch_sample", minimum=1)
    validate_every: int = setting("Epochs between two validations.", 1, minimum=1)
    checkpoint_minutes: float = setting("Time between checkpoints within an epoch.", 5.0, minimum=0)
    snapshot_gap: int | None = setting("Keep every so many epochs as epoch_N.keras, for voting.", minimum=1)
    seed: int = setting("Decides the first weights, the order of samples and their augmentation.", 0, minimum=0)
    sync_bn: bool = setting("Take normalisation statistics over all devices' samples.", False)


@dataclass(frozen=True, kw_only=True)
class SixFoldConfig(TrainingConfig):
    """The settings of `six_fold`, which are the flags of `pointasnl six_fold`."""

    num_votes: int = setting("Passes whose answers are pooled when a fold is scored.", 1, minimum=1)
