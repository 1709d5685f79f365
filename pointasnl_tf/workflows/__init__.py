"""Whole jobs: each takes a configuration, and is what one command of `pointasnl` runs.

    config = pa.workflows.TrainingConfig.load(preset="quick_s3dis", data="s3dis", log_dir="run")
    pa.workflows.train(config)

Names are imported on first use, so that a configuration can be checked without TensorFlow.
"""

import importlib
from typing import Any

_MODULES = {
    "config": (
        "AirborneConfig",
        "DemoConfig",
        "EvaluationConfig",
        "ExplainConfig",
        "ExportConfig",
        "PredictionConfig",
        "PrepareConfig",
    ),
    "training_config": ("SixFoldConfig", "TrainingConfig"),
    "training_plan": ("TrainingPlan", "plan_training", "train"),
    "evaluation": ("evaluate", "score_files"),
    "prediction": ("Outcome", "predict", "predict_files"),
    "benchmark": ("prepare",),
    "saved_models": ("export",),
    "cross_validation": ("six_fold",),
    "airborne": ("train_airborne",),
    "demonstration": ("demo",),
    "figures.explanation": ("Explanation", "explain", "write_explanation"),
    "figures.robustness": ("Sweep", "noise_sweep", "plot_sweeps", "sparsity_sweep"),
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
