"""Training and evaluation samples of stored scenes, made wholly inside tf.data."""

import tensorflow as tf

from pointasnl_tf.pipelines.cover import Wanted, cover
from pointasnl_tf.pipelines.cropping import Blocks, Cropping, GridCrops, Window
from pointasnl_tf.pipelines.encoding import Encoding
from pointasnl_tf.pipelines.pasting import Crop, Pasting
from pointasnl_tf.pipelines.potentials import PotentialSweeps
from pointasnl_tf.pipelines.scene import Scene
from pointasnl_tf.pipelines.scene_augmentation import SceneAugmentation
from pointasnl_tf.pipelines.scene_store import SceneStore
from pointasnl_tf.pipelines.seeds import ordered_sample, permutation, seed_for, shuffled_index
from pointasnl_tf.pipelines.stream import SampleStream

_MIN_EPOCH = 128  # Crops, so that a small set does not spend its time on validating and saving.
_BLOCK_TRIES = 10
_LATTICE = (31, 31, 62)

_as_written = tf.autograph.experimental.do_not_convert


def training_stream(
    store: SceneStore, cropping: Cropping, encoding: Encoding, augmentation: SceneAugmentation, seed: int
) -> SampleStream:
    """Crops as (inputs, class indices). An epoch is one sweep of the potentials, or else one crop of each scene."""

    def any_point(number: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        scene = shuffled_index(seed, number, len(store))
        return number, scene, _below(store.scene(scene).index.size, seed_for(seed, number, "center"))

    def crop(number: tf.Tensor, scene_number: tf.Tensor, row: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        scene = store.scene(scene_number)
        if isinstance(cropping, Blocks):
            center, window = _good_block(scene, cropping, row, seed, number)
        else:
            density = augmentation.survey.density(seed, number) if augmentation.survey else None
            center, window = _noisy_window(scene, cropping, row, density, seed, number)
        size, draw = tf.size(window.rows), seed_for(seed, number, "draw")
        if augmentation.with_replacement:
            picks = _below(size, draw, cropping.num_points)
        elif augmentation.keeps_order:
            picks = ordered_sample(size, cropping.num_points, draw)
        else:
            picks = tf.gather(permutation(size, draw), tf.range(cropping.num_points) % size)
        rows = tf.gather(window.rows, picks)
        labels = _labels(scene, rows, tf.gather(window.weights, picks))
        taken = Crop(encoding.positions(scene.index.at(rows), center), scene.take(scene.features, rows), labels)
        # Pasting comes first, or the network would know an object by its lack of noise.
        positions, features, labels = pasting.pasted(taken, number) if pasting else taken
        positions = augmentation.positions(positions, seed, number)
        features = augmentation.features(features, seed, number)
        if augmentation.survey:
            positions, features = augmentation.survey.changed(positions, features, size, seed, number)
        return encoding.inputs(positions, features), labels

    pasting = None
    if augmentation.pasted_objects:
        pasting = Pasting(store, cropping, encoding, augmentation.pasted_objects, seed)
    sweeps = None
    if isinstance(cropping, GridCrops) and cropping.centers == "potential":
        sweeps = PotentialSweeps(store, cropping, seed)

    def samples(numbers: tf.data.Dataset) -> tf.data.Dataset:
        centers = sweeps.centers(numbers) if sweeps else numbers.map(_as_written(any_point))
        return centers.map(_as_written(crop), num_parallel_calls=tf.data.AUTOTUNE)

    return SampleStream(max(sweeps.length, _MIN_EPOCH) if sweeps else len(store), samples)


def evaluation_samples(store: SceneStore, cropping: Cropping, encoding: Encoding) -> tf.data.Dataset:
    """The crops of one vote on each scene, as (inputs, class indices)."""

    def crops_of(number: tf.Tensor) -> tf.data.Dataset:
        scene = store.scene(number)

        def crop(rows: tf.Tensor, weights: tf.Tensor, center: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            positions = encoding.positions(scene.index.at(rows), center)
            return encoding.inputs(positions, scene.take(scene.features, rows)), _labels(scene, rows, weights)

        crops = cover(scene.index, cropping, Wanted.of(tf.ones([scene.index.size], tf.bool)), tf.constant(0))
        return tf.data.Dataset.from_tensor_slices(tuple(array.stack() for array in crops)).map(_as_written(crop))

    return tf.data.Dataset.range(len(store)).flat_map(_as_written(crops_of))


def _labels(scene: Scene, rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.where(weights > 0, scene.take(scene.labels, rows), -1)


def _noisy_window(
    scene: Scene, grid: GridCrops, row: tf.Tensor, density: tf.Tensor | None, seed: int, number: tf.Tensor
) -> tuple[tf.Tensor, Window]:
    center, extra_points = scene.index.at(row), 0
    if grid.center_noise:
        noise = tf.random.stateless_normal([3], seed_for(seed, number, "center noise"), 0, grid.center_noise)
        center += tf.clip_by_norm(noise, 0.9 * grid.limit**0.5)  # The window is never empty.
    if grid.buffer:
        extra_points = grid.buffer + _below(max(grid.buffer // 4, 1), seed_for(seed, number, "buffer"))
    if density is not None:  # A crop draws its points from a larger window, or repeats those of a smaller one.
        extra_points += tf.cast(grid.num_points * (1 / density - 1), tf.int32)
    return center, grid.window(scene.index, center, extra_points)


def _good_block(scene: Scene, blocks: Blocks, row: tf.Tensor, seed: int, number: tf.Tensor) -> tuple[tf.Tensor, Window]:
    others = _below(scene.index.size, seed_for(seed, number, "tries"), _BLOCK_TRIES - 1)
    centers = scene.index.at(tf.concat([[row], others], axis=0))

    def attempt(tries: tf.Tensor, *_: tf.Tensor) -> tuple:
        center = tf.gather(centers, tries)
        window = blocks.window(scene.index, center)
        return tries + 1, _is_good(scene, blocks, window, center), *window

    def should_retry(tries: tf.Tensor, is_good: tf.Tensor, *_: tf.Tensor) -> tf.Tensor:
        return ~is_good & (tries < _BLOCK_TRIES)

    shapes = tuple(map(tf.TensorShape, ([], [], [None], [None])))
    tries, _, *window = tf.while_loop(should_retry, attempt, (0, False, tf.zeros(0, tf.int32), tf.zeros(0)), shapes)
    return tf.gather(centers, tries - 1), Window(*window)


def _is_good(scene: Scene, blocks: Blocks, window: Window, center: tf.Tensor) -> tf.Tensor:
    is_good = tf.reduce_mean(tf.cast(scene.take(scene.labels, window.rows) >= 0, tf.float32)) >= blocks.min_labeled
    if not blocks.min_occupancy:
        return is_good
    core = tf.gather(window.rows, tf.where(window.weights > 0)[:, 0])
    x, y, z = tf.unstack(scene.index.at(core) - center, num=3, axis=1)
    z -= tf.reduce_min(z)
    shares = (x / blocks.size + 0.5, y / blocks.size + 0.5, tf.math.divide_no_nan(z, tf.reduce_max(z)))
    cells, num_cells = 0, 1
    for share, count in zip(shares, _LATTICE, strict=True):
        cells, num_cells = cells * count + tf.minimum(tf.cast(share * count, tf.int32), count - 1), num_cells * count
    return is_good & (tf.cast(tf.size(tf.unique(cells).y), tf.float32) >= blocks.min_occupancy * num_cells)


def _below(limit: tf.Tensor | int, seed: tf.Tensor, *shape: int) -> tf.Tensor:
    return tf.random.stateless_uniform(tf.constant(shape, tf.int32), seed, 0, limit, tf.int32)
