"""Which files a prediction reads and writes, and that it replaces none of the user's."""

import hashlib
from pathlib import Path

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.clouds.companions import KITTI_SUFFIX, companion_paths
from pointasnl_tf.clouds.formats import FORMATS, WRITABLE
from pointasnl_tf.clouds.writing import check_output, staged_write
from pointasnl_tf.errors import InputError
from pointasnl_tf.workflows.folder_layout import Folder

_RECORDS = ".pointasnl"


def input_files(folder: Folder, input: Path, output: Path, needs_labels: bool) -> clouds.Files:
    """The files, less the outputs of an earlier call."""
    paths, real_output = folder.files.paths, output.resolve()
    if input.is_dir() and input.resolve() == real_output:
        raise InputError(f"{output}: this is the input folder, whose files are never overwritten; choose another.")
    if input.is_dir() and real_output.is_relative_to(input.resolve()):
        paths = [path for path in paths if not (path.parent.resolve() / path.name).is_relative_to(real_output)]
    if not paths:
        raise InputError(f"{input}: all of its clouds lie in the output, {output}.")
    unneeded = () if needs_labels else ("label_suffix",)
    return clouds.Files(paths, {name: value for name, value in folder.files.options.items() if name not in unneeded})


class Outputs:
    """The output of each input. None is an input or another's output, or a file that is not the caller's to lose.

    A file that is named outright is replaced. In a folder, only those are that a prediction wrote and that are
    unchanged since: its hidden subfolder has an empty file for each, which is named after the content's hash.
    """

    def __init__(self, folder: Folder, files: clouds.Files, input: Path, output: Path, suffix: str | None) -> None:
        if input.is_dir() and output.suffix.lower() in WRITABLE and not output.is_dir():
            raise InputError(f"{output}: the input is a folder, so the output must be one too.")
        is_folder = input.is_dir() or output.resolve().is_dir() or not output.suffix
        if suffix and not is_folder:
            raise InputError(f"`output_format` is for folders; the name {output.name} gives the format already.")
        self.records = output.resolve() / _RECORDS if is_folder else None
        names = (_output_name(Path(folder.name(path)), suffix) for path in files.paths)
        self.paths = dict(zip(files.paths, (output / name for name in names) if is_folder else [output], strict=True))
        label_suffix = folder.files.options.get("label_suffix") or KITTI_SUFFIX
        inputs = {each.resolve(): each for path in files.paths for each in (path, *companion_paths(path, label_suffix))}
        taken: dict[Path, Path] = {}
        for path, each in self.paths.items():
            check_output(each, inputs.get(real := each.resolve(), path))
            if (other := taken.setdefault(real, path)) != path:
                raise InputError(f"{other} and {path} would both be written to {each}; rename one.")
            if self.records and real.exists() and not (self.records / _content_hash(real)).exists():
                raise InputError(
                    f"{each} exists, and is no prediction or has been changed since, so it is not overwritten. "
                    "Move it away, or choose another `output`."
                )

    def write(self, cloud: clouds.PointCloud, ids: np.ndarray, confidence: np.ndarray, color_by_class: bool) -> Path:
        path = self.paths[Path(cloud.name)]
        with staged_write(path, cloud, ids, confidence, color_by_class) as finished:
            if self.records:  # Before the file has its name, so that no stop leaves one without a record.
                self.records.mkdir(exist_ok=True)
                (self.records / _content_hash(finished)).touch()
        return path


def _content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _output_name(name: Path, suffix: str | None) -> Path:
    own = FORMATS.get(name.suffix.lower())
    default = name.suffix if own and own.writer and own.holds_predictions else ".ply"
    return name.with_name(name.stem.removesuffix(".copc") + (f".{suffix.lstrip('.')}" if suffix else default))
