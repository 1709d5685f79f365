"""The recipe of a model that classifies airborne surveys of any country and sensor."""

import fnmatch
import functools
import logging
from pathlib import Path

import keras
import numpy as np

from pointasnl_tf import clouds, models, tasks, training
from pointasnl_tf.clouds.units import METER
from pointasnl_tf.errors import InputError
from pointasnl_tf.ops.cells import NETWORK_CELL
from pointasnl_tf.pipelines import Encoding, Feature, GridCrops
from pointasnl_tf.tasks.pretrained import Pretrained, load_pretrained, new_network
from pointasnl_tf.tasks.proportions import UsualProportions
from pointasnl_tf.training.checksums import positions_checksum
from pointasnl_tf.workflows.airborne_views import ANY_NOISE, RETURNS, Views, piece, read_survey
from pointasnl_tf.workflows.config import AirborneConfig
from pointasnl_tf.workflows.devices import choose_strategy, with_precision
from pointasnl_tf.workflows.folder_layout import Folder

logger = logging.getLogger(__name__)

CLASSES = tasks.ClassTable(
    ["other", "ground", "vegetation", "building", "low noise", "high noise"],
    ids=[1, 2, 5, 6, 7, 18],
    aliases=[(3, 5), (4, 5)],
    unlabeled_id=0,
    sets=[(30, (1, 5)), (31, (1, 5, 6)), (ANY_NOISE, (7, 18))],
)
_CELL_SIZE = 0.4
_WIDTHS = (32, 64, 96, 128, 160)
_FIRST_RATE, _PRETRAINED_RATE = 0.006, 0.003
_EPOCH_CROPS = 1200
_VALIDATION_POINTS = 400_000  # Of each survey.
_SPACINGS = (0.08, 2.0)  # Of about 0.3 to 100 points a square metre.
_LAND = UsualProportions(least_level=1.0, heights=(0.0, 10_000.0), relief=50.0, rounding_step=0.0)


def train_airborne(config: AirborneConfig) -> tasks.Task:
    """Trains one model for many airborne surveys in `config.log_dir`, or resumes the run that is there.

    The best model is returned, and saved as airborne.keras without what only training needs.

    Args:
        config: The surveys, the run's folder and its length.
    """
    paths = [path for folder in config.data for path in Folder.find(folder, {}).files.paths]
    for pattern in config.val_files:
        if not fnmatch.filter([path.name for path in paths], pattern):
            raise InputError(f"`val_files` has {pattern!r}, which matches no file of `data`.")
    pretrained = None if config.pretrained is None else load_pretrained(config.pretrained)
    held = [path for path in paths if any(fnmatch.fnmatch(path.name, pattern) for pattern in config.val_files)]
    validation = [piece(read_survey(path), _VALIDATION_POINTS, np.random.default_rng(0)) for path in held]
    data = Views([path for path in paths if path not in held], config.landscapes, _CELL_SIZE, config.seed)
    if not data:
        raise InputError("`val_files` holds every file, and there are no `landscapes`: nothing is left to train on.")
    logger.info("Training on %d pieces of surveys and %d generated landscapes.", len(data.pieces), config.landscapes)
    with choose_strategy(config).scope():
        keras.utils.set_random_seed(config.seed)
        task = with_precision(_new_task(pretrained), config)
    length = config.values("epochs", "max_minutes")
    training.train(task, data, config.log_dir, validation, epoch_samples=_EPOCH_CROPS, seed=config.seed, **length)
    best = tasks.load(config.log_dir)
    best.provenance.progress = {}
    seen_before = pretrained.task.provenance.seen if pretrained and pretrained.task else []
    best.provenance.seen = sorted({*seen_before, *(positions_checksum(clouds.read(path)) for path in paths)})
    best.save(Path(config.log_dir) / "airborne.keras")
    for cloud in validation:
        logger.info("\n%s\n%s", Path(cloud.name).name, best.score([cloud]))
    return best


def _new_task(pretrained: Pretrained | None = None) -> tasks.SceneSegmenter:
    """It takes no intensity, whose meaning differs from one sensor to the next."""
    features = tuple(Feature(name, offset=1.0, optional=True) for name in RETURNS)
    encoding = Encoding(features, "center", NETWORK_CELL / _CELL_SIZE, terrain=True, wide_terrain=True)
    make_network = functools.partial(models.PyramidSegmenter, widths=_WIDTHS, drop_rate=0.05)
    return tasks.SceneSegmenter(
        new_network(CLASSES, encoding.channels, make_network, pretrained),
        CLASSES,
        GridCrops(_CELL_SIZE, num_points=8192, upright=True),
        encoding,
        training.Recipe.named("quick", batch_size=4, learning_rate=_PRETRAINED_RATE if pretrained else _FIRST_RATE),
        provenance=tasks.Provenance(unit=METER, spacing=_CELL_SIZE, spacing_range=_SPACINGS, proportions=_LAND),
    )
