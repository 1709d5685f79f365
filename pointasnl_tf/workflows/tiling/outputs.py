"""The output of each input, and that none takes the place of an input or of another output."""

from pathlib import Path

from pointasnl_tf import clouds
from pointasnl_tf.clouds.companions import KITTI_SUFFIX, companion_paths
from pointasnl_tf.clouds.formats import FORMATS, WRITABLE
from pointasnl_tf.clouds.writing import check_output
from pointasnl_tf.errors import InputError
from pointasnl_tf.workflows.tiling.inputs import Inputs


def is_folder(inputs: Inputs, output: Path) -> bool:
    if not inputs.is_one and output.suffix.lower() in WRITABLE and not output.is_dir():
        raise InputError(f"{output}: the input is a folder or several files, so the output must be one too.")
    return not inputs.is_one or output.resolve().is_dir() or not output.suffix


def output_paths(inputs: Inputs, files: clouds.Files, output: Path, suffix: str | None) -> dict[Path, Path]:
    """By the path of each of the `files`."""
    if is_folder(inputs, output):
        outputs = {path: output / _output_name(Path(inputs.folder.name(path)), suffix) for path in files.paths}
    elif suffix:
        raise InputError(f"`output_format` is for folders; the name {output.name} gives the format already.")
    else:
        outputs = {files.paths[0]: output}
    label_suffix = inputs.folder.files.options.get("label_suffix") or KITTI_SUFFIX
    sources = {each.resolve(): each for path in files.paths for each in (path, *companion_paths(path, label_suffix))}
    taken: dict[Path, Path] = {}
    for path, each in outputs.items():
        check_output(each, sources.get(real := each.resolve(), path))
        if (other := taken.setdefault(real, path)) != path:
            raise InputError(f"{other} and {path} would both be written to {each}; rename one.")
    return outputs


def _output_name(name: Path, suffix: str | None) -> Path:
    own = FORMATS.get(name.suffix.lower())
    default = name.suffix if own and own.writer and own.holds_predictions else ".ply"
    return name.with_name(name.stem.removesuffix(".copc") + (f".{suffix.lstrip('.')}" if suffix else default))
