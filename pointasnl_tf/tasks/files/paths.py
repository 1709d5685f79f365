"""Which files a prediction reads, and where it writes."""

from collections.abc import Collection
from pathlib import Path

from pointasnl_tf import clouds
from pointasnl_tf.clouds.formats import WRITABLE
from pointasnl_tf.clouds.writing import check_output
from pointasnl_tf.tasks.files.layout import Folder


def input_files(folder: Folder, input: Path, output: Path, needs_labels: bool) -> clouds.Files:
    """The files, less the outputs of an earlier call."""
    if input.is_dir() and input.resolve() == output.resolve():
        raise ValueError(f"{output}: this is the input folder, whose files are never overwritten; choose another.")
    paths = folder.files.paths
    if input.is_dir() and output.resolve().is_relative_to(input.resolve()):
        paths = [
            path for path in paths if not path.parent.resolve().joinpath(path.name).is_relative_to(output.resolve())
        ]
    if not paths:
        raise ValueError(f"{input}: all of its clouds lie in the output, {output}.")
    unneeded = () if needs_labels else ("label_suffix",)
    return clouds.Files(paths, {name: value for name, value in folder.files.options.items() if name not in unneeded})


def output_paths(folder: Folder, paths: Collection[Path], input: Path, output: Path, suffix: str | None) -> list[Path]:
    """One for each of `paths`, none of which is an input or another's output."""
    if input.is_dir() and output.suffix.lower() in WRITABLE and not output.is_dir():
        raise ValueError(f"{output}: the input is a folder, so the output must be one too.")
    if input.is_dir() or output.is_dir() or not output.suffix:
        outputs = [output / _output_name(Path(folder.name(path)), suffix) for path in paths]
    elif suffix:
        raise ValueError(f"--output_format is for folders; the name {output.name} gives the format already.")
    else:
        outputs = [output]
    sources = {path.resolve(): path for path in paths}
    taken: dict[Path, Path] = {}
    for path, each in zip(paths, outputs, strict=True):
        check_output(each, sources.get(each.resolve(), path))
        if (other := taken.setdefault(each, path)) != path:
            raise ValueError(f"{other} and {path} would both be written to {each}; rename one.")
    return outputs


def _output_name(name: Path, suffix: str | None) -> Path:
    stem = name.stem.removesuffix(".copc")
    own = name.suffix if name.suffix.lower() in WRITABLE else ".ply"
    return name.with_name(stem + (f".{suffix.lstrip('.')}" if suffix else own))
