"""Writing that leaves either the old output or the whole new one."""

import errno
import os
import secrets
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: str | os.PathLike[str], durable: bool = True) -> Iterator[Path]:
    """Yields a hidden path beside `path`, with its suffix. The file or folder made there becomes `path` on success.

    Args:
        path: Where the result belongs.
        durable: Whether a file is put on the disk before it replaces the old one, so that it outlives a power cut.
    """
    path = Path(path)
    temporary = _hidden_sibling(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        if temporary.is_dir() and path.is_dir():
            _replace_folder(temporary, path)
        else:
            if durable and temporary.is_file():
                with temporary.open("rb+") as file:
                    os.fsync(file.fileno())
            temporary.replace(path)
    except OSError as error:
        if error.filename not in (None, str(temporary)):
            raise
        raise OSError(error.errno or errno.EIO, error.strerror or f"Cut short ({error})", str(path)) from error
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        elif os.path.lexists(temporary):
            temporary.unlink()


def remove_partial(paths: Iterable[Path]) -> None:
    """Removes what killed processes left of their attempts to write these files."""
    prefixes = defaultdict(set)
    for path in paths:
        prefixes[path.parent].add(_prefix(path))
    for folder, wanted in prefixes.items():
        for partial in folder.glob(".partial-*-*"):
            if partial.name[: len(_prefix(partial))] in wanted:
                partial.unlink(missing_ok=True)


def _hidden_sibling(path: Path) -> Path:
    return path.with_name(f"{_prefix(path)}-{secrets.token_hex(4)}{path.suffix}")


def _prefix(path: Path) -> str:
    return f".partial-{zlib.crc32(os.fsencode(path.name)):08x}"


def _replace_folder(new: Path, path: Path) -> None:
    old = path.replace(_hidden_sibling(path))  # A rename cannot replace a folder that holds files.
    new.replace(path)
    shutil.rmtree(old)
