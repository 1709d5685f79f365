"""The configurations of all jobs but training, and the groups of settings that they share with it.

A setting's `needs` are words that describe a job: its data ("own" or "benchmark"), its task ("shapes", "scenes" or
"parts"), "new" where it makes a task, "grid" or "blocks" for a benchmark's cropping, and the names of the settings
that its benchmark, network or recipe takes.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pointasnl_tf.choices import Form, Frame, Precision, ReadyMade, RecipeName, UnitName, UpAxis, Voting
from pointasnl_tf.workflows.setting_text import parse_ids, parse_label_map
from pointasnl_tf.workflows.settings import Config, preset_names, setting

FilePath = str | os.PathLike

_MODELS = "A .keras model or a run's folder. Several, between commas, vote."
_VOTES = "Passes whose answers are averaged."
_BY_POINT = ("own scenes", "own parts")


@dataclass(frozen=True, kw_only=True)
class DeviceSettings(Config):
    gpu: Sequence[int] | None = setting("The GPUs to use, as in 0,1, or -1 for none. Default: all.")
    precision: Precision | None = setting(
        "Of the factors of matrix products. bfloat16 is faster with AVX512-BF16. Default: as in training, or float32."
    )


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Config):
    model_path: FilePath | None = setting(_MODELS)
    pretrained: ReadyMade | None = setting("A ready-made model, in place of your own.")


@dataclass(frozen=True, kw_only=True)
class LayoutSettings(Config):
    columns: Sequence[str] | None = setting("Names for unnamed columns, as in x,y,z,_,rgb,label.", needs="own")
    unit: UnitName | None = setting("The unit of the coordinates, in place of what a file states.", needs="own")
    up: UpAxis | None = setting("Scenes: the axis that points up. Default: as in training, or z.", needs="own scenes")


@dataclass(frozen=True, kw_only=True)
class FileSettings(LayoutSettings):
    """How to read the user's own files. A trained model's defaults are those of its training."""

    label_field: str | None = setting("The field that holds the labels. Default: found by name.", needs="own")
    label_suffix: str | None = setting("How the names of companion label files end, as in _label.npy.", needs="own")
    label_map: Mapping[int, int] | None = setting(
        "Classes to merge or renumber, as in 3:5,4:5 or 3-5:5.", needs="own scenes", parse=parse_label_map
    )


@dataclass(frozen=True, kw_only=True)
class DataSettings(Config):
    data: FilePath = setting("The file or folder that holds the data.", is_required=True)
    preset: str | None = setting(f"A benchmark's settings, which yours override: {', '.join(preset_names())}.")
    dataset: str | None = setting("Which benchmark the data is, or own. A preset sets it.")
    prepared_dir: FilePath | None = setting(
        "Where prepared data is kept. Default: the user's cache.", needs="benchmark"
    )
    split: str | None = setting(
        "The split to score, or in training the one that you will report. Default: the benchmark's. For ShapeNetPart, "
        "all takes every shape of a folder without split lists.",
        needs=("evaluation", "benchmark scenes", "parts"),
    )
    split_dir: FilePath | None = setting("ScanNet: the folder of scannetv2_{train,val,test}.txt.", needs="split_dir")
    num_points: int | None = setting(
        "Points that the network sees at once.", needs=("new", "shapes", "parts"), flag="num_point", minimum=1
    )
    uniform: bool = setting("Shapes: choose the points by farthest point sampling.", False, "new shapes")
    cropping: Literal["blocks", "grid"] | Any = setting(
        "Scenes: columns of raw points, or crops of a grid's cells.", needs=("grid", "blocks", "cropping")
    )


@dataclass(frozen=True, kw_only=True)
class ViewSettings(DataSettings):
    """What a new task shows its network. In evaluation, they describe a checkpoint of the original code."""

    normal: bool | None = setting("Shapes and parts: take normals as features.", needs=("shapes", "new parts"))
    with_rgb: bool = setting("S3DIS and ScanNet: take colour as features.", True, "new with_rgb")
    with_remission: bool = setting("SemanticKITTI: take remission as a feature.", False, "new with_remission")
    block_size: float | None = setting("Blocks: the side of a column, in metres.", needs="blocks")
    block_context: float | None = setting("Blocks: the margin on each side.", needs="blocks", minimum=0)
    cell_size: float | None = setting(
        "Grid: the side of a cell, in metres.", needs=("grid", "new own scenes"), flag="first_subsampling_dl"
    )
    in_radius: float | None = setting("Grid: a crop's radius, or 0 for the nearest points.", needs="grid", minimum=0)
    frame: Frame | None = setting("Scenes: where positions count from.", needs=("grid", "blocks"))


@dataclass(frozen=True, kw_only=True)
class LabeledDataSettings(DeviceSettings, FileSettings, ViewSettings):
    """What training and evaluation share."""

    ignore_labels: Sequence[int] | None = setting(
        "Ids that count as unlabelled, beside negative ones. Default: in training 0 of LAS, which none makes a class.",
        needs="own scenes",
        parse=parse_ids,
    )
    voting: Voting | None = setting("Scenes: how the answers for a point are pooled.", needs="scenes")
    test_area: Sequence[int] | None = setting(
        "The S3DIS areas or SemanticKITTI sequences to score, and not to train on.", needs="benchmark scenes"
    )
    test_scenes: Sequence[str] | None = setting(
        "Scenes to score and not to train on, as in office_1,Area_6/hallway_*.", needs="benchmark scenes"
    )
    voxel_size: float | None = setting("Scenes: also score voxels of this size, in metres.", needs="scenes")


@dataclass(frozen=True, kw_only=True)
class PrepareConfig(DataSettings):
    """The settings of `prepare`, which are the flags of `pointasnl prepare`."""

    recipe: RecipeName | None = setting("The recipe to prepare for.", needs="surface")


@dataclass(frozen=True, kw_only=True)
class EvaluationConfig(LabeledDataSettings, ModelSettings):
    """The settings of `evaluate` and `score_files`, which are the flags of `pointasnl evaluate`."""

    model_path: FilePath | None = setting(f"{_MODELS} Or a checkpoint of the original code, with its preset.")
    dump_dir: FilePath = setting("The folder for the results.", "dump")
    num_votes: int = setting(_VOTES, 1, minimum=1)
    context: bool = setting("Let points near a border see the adjoining tiles of the folder.", True, "own scenes")
    category: str | None = setting("Parts: the category of the shapes, as in chair.", needs="own parts")
    noise: bool = setting("Shapes: also score with 1, 10, 50 and 100 points moved at random.", False, "shapes")
    sparsity: bool = setting("Shapes: also score with fewer points, down to 64.", False, "shapes")


@dataclass(frozen=True, kw_only=True)
class PredictionConfig(DeviceSettings, FileSettings, ModelSettings):
    """The settings of `predict` and `predict_files`, which are the flags of `pointasnl predict`."""

    input: FilePath | Sequence[FilePath] = setting(
        "A file, a folder, a pattern such as 'tiles/*.laz', several of these, or a text file that lists files.",
        is_required=True,
        takes_several=True,
    )
    output: FilePath = setting("A file whose suffix gives the format, or a folder.", is_required=True)
    dump_dir: FilePath | None = setting("A folder for a table of the tiles, and maps to check them by.", needs="scenes")
    scheduler: str | Any = setting("The address of a Dask scheduler, whose workers label the files.", needs=_BY_POINT)
    output_format: str | None = setting(
        "For a folder: laz, las, ply, pcd, csv, txt or npy. Default: each file's.", needs=_BY_POINT
    )
    category: str | None = setting("Parts: the category of the shapes, as in chair.", needs="parts")
    color_by_class: bool = setting("Colour the points by their predicted class.", False, _BY_POINT)
    keep_labels: Sequence[int] = setting(
        "Class ids whose points keep the label that they have, as in 9,17.", (), "scenes", parse=parse_ids
    )
    num_votes: int = setting(_VOTES, 1, minimum=1)
    context: bool = setting("Let points near a border see the adjoining tiles of the folder.", True, "scenes")


@dataclass(frozen=True, kw_only=True)
class ExportConfig(ModelSettings):
    """The settings of `export`, which are the flags of `pointasnl export`."""

    export_dir: FilePath = setting(
        "The model's folder, which gets the next version; or a version's, as in DIR/1.", is_required=True
    )
    ops: Form = setting("compiled is faster, but stock TF Serving cannot load it.", "portable")
    num_votes: int = setting(_VOTES, 1, minimum=1)


@dataclass(frozen=True, kw_only=True)
class ExplainConfig(LayoutSettings):
    """The settings of `write_explanation`, which are the flags of `pointasnl explain`."""

    model_path: FilePath = setting("A .keras model, or a run's folder.", is_required=True)
    input: FilePath = setting("A cloud's file. It needs no labels.", is_required=True)
    dump_dir: FilePath = setting("The folder for shift.png and attention.png.", "dump")
    level: int = setting("The encoder level to draw.", 1, minimum=1)
    centers: Sequence[int] | None = setting("The numbers of the centres whose attention is drawn. Default: 0,1,2.")
    noise_points: int = setting("Shapes: move this many points to random places first.", 0, minimum=0)
    crop: int = setting("Scenes: which of the crops that cover the scene.", 0, minimum=0)


@dataclass(frozen=True, kw_only=True)
class AirborneConfig(DeviceSettings):
    """The settings of `train_airborne`, which are the flags of `pointasnl train_airborne`."""

    data: Sequence[str] = setting("Folders of classified airborne surveys, between commas.", is_required=True)
    val_files: Sequence[str] = setting("The names of the files that pick the best model, as in nl_*,lyon.laz.", ())
    landscapes: int = setting("Generated landscapes to train on as well.", 160, minimum=0)
    pretrained: FilePath | None = setting("A model to go on from: airborne, a .keras file or a run's folder.")
    log_dir: FilePath = setting("The run's folder: models, logs and curves.", "log")
    epochs: int = setting("Epochs to train, of 300 steps each.", 56, flag="max_epoch", minimum=1)
    max_minutes: float | None = setting("A time budget, to which the schedule is fitted.")
    seed: int = setting("Decides the first weights, the landscapes and the crops.", 0, minimum=0)


@dataclass(frozen=True, kw_only=True)
class DemoConfig(Config):
    """The settings of `demo`, which are the flags of `pointasnl demo`."""

    log_dir: FilePath = setting("The folder for the labelled clouds, the model and the pictures.", "runs/demo")
    max_minutes: float = setting("How long to train.", 1.0)
    seed: int = setting("Decides the first weights, the crops and their augmentation.", 0, minimum=0)
