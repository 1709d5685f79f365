"""The commands. Each turns its flags into one configuration, and calls one function of `pointasnl_tf.workflows`."""

from typing import NamedTuple

from pointasnl_tf.workflows import config, training_config
from pointasnl_tf.workflows.settings import Config


class Command(NamedTuple):
    config: type[Config]
    function: str
    summary: str
    examples: tuple[str, ...]


COMMANDS = {
    "demo": Command(
        config.DemoConfig,
        "demo",
        "Labels a generated landscape with the ready-made model, and then trains on generated rooms.",
        ("--log_dir runs/demo",),
    ),
    "prepare": Command(
        config.PrepareConfig,
        "prepare",
        "Converts a benchmark's download for fast reading. train does this itself when it has to.",
        ("--preset modelnet40 --data modelnet40_normal_resampled",),
    ),
    "train": Command(
        training_config.TrainingConfig,
        "train",
        "Trains a model. Run the same command again to resume after a stop.",
        (
            "--data my_tiles --log_dir run",
            "--pretrained airborne --data my_patches --log_dir run",
            "--preset modelnet40 --data modelnet40_normal_resampled --log_dir run",
        ),
    ),
    "evaluate": Command(
        config.EvaluationConfig,
        "evaluate",
        "Scores a model on labelled data, and writes metrics.json and pictures.",
        (
            "--model_path run/best_model.keras --data labelled_tiles --dump_dir scores",
            "--model_path run/best_model.keras --data modelnet40_normal_resampled --dump_dir scores",
            "--model_path log/best_model.ckpt --preset modelnet40 --data modelnet40_normal_resampled",
        ),
    ),
    "predict": Command(
        config.PredictionConfig,
        "predict",
        "Labels a point cloud, or every cloud in a folder. A shape classifier writes a table of classes.",
        (
            "--pretrained airborne --input tiles --output labelled",
            "--model_path run/best_model.keras --input new.laz --output new_labelled.laz",
            "--model_path run/best_model.keras --input tiles --output labelled_tiles --keep_labels 9,17",
        ),
    ),
    "export": Command(
        config.ExportConfig,
        "export",
        "Writes a SavedModel that stock TF Serving runs on raw points.",
        (
            "--model_path run/best_model.keras --export_dir serving/rooms",
            "--pretrained airborne --export_dir serving/air",
        ),
    ),
    "explain": Command(
        config.ExplainConfig,
        "write_explanation",
        "Draws how a PointASNL model shifts its samples, and what they attend to.",
        (
            "--model_path run --input chair.off --noise_points 100 --dump_dir pictures",
            "--model_path run --input room.ply --crop 3 --level 2 --centers 0,40 --dump_dir pictures",
        ),
    ),
    "train_airborne": Command(
        config.AirborneConfig,
        "train_airborne",
        "Trains one model for airborne surveys of any sensor, on classified surveys and generated landscapes.",
        ("--data surveys --val_files 'lyon_*' --log_dir run",),
    ),
    "six_fold": Command(
        training_config.SixFoldConfig,
        "six_fold",
        "Runs S3DIS's 6-fold protocol: trains without each area in turn, and pools the scores on them.",
        ("--preset s3dis --data Stanford3dDataset_v1.2_Aligned_Version --log_dir run",),
    ),
}
