"""Opening the models that a job names, and exporting them."""

import logging
import os
from collections.abc import Callable
from pathlib import Path

from pointasnl_tf import tasks
from pointasnl_tf.errors import InputError
from pointasnl_tf.workflows.config import ExportConfig, ModelSettings

logger = logging.getLogger(__name__)


def load_task(config: ModelSettings, load: Callable[[Path], tasks.Task] = tasks.load) -> tasks.Task:
    """A ready-made task, or that at `model_path`, or one in which the several between its commas vote."""
    if config.pretrained and config.model_path:
        raise InputError("`model_path` and `pretrained` both name a model. Give one of them.")
    if config.pretrained:
        return tasks.from_pretrained(config.pretrained)
    if not (text := os.fspath(config.model_path or "")):
        raise InputError("`model_path` is required: a .keras model, or a run's folder. Or give `pretrained=airborne`.")
    is_one = os.path.lexists(text) or os.path.lexists(f"{text}.index")  # A name may hold a comma.
    return tasks.ensemble([load(Path(path)) for path in ([text] if is_one else filter(None, text.split(",")))])


def export(config: ExportConfig) -> Path:
    """Writes a SavedModel, and returns its folder.

    Args:
        config: The model, and where its export goes.
    """
    folder = load_task(config).export(config.export_dir, ops=config.ops, num_votes=config.num_votes)
    logger.info("Wrote %s. What it expects is in %s.", folder, folder / "assets" / "inputs.json")
    return folder
