"""Writes that leave either the old file or the whole new one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ogmm.runtime.errors import OGMMError, brief

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a scratch file to write, which replaces `path` when the block ends without error."""
    with _scratch(path) as (scratch, target):
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_write(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def require_writable(path: PathLike) -> None:
    """Fail now, before long work, if `atomic_write` would fail later."""
    with _scratch(path):
        pass


def make_folder(path: Path) -> None:
    """Create an output folder, with its parents, unless it exists."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OGMMError(f"cannot create the folder {path}: {brief(error)}") from error


@contextmanager
def _scratch(path: PathLike) -> Iterator[tuple[Path, Path]]:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OGMMError(f"cannot write {path}: it is a folder or a device; name a file")
    if not target.parent.is_dir():
        raise OGMMError(f"cannot write {path}: its folder does not exist; create it first")
    scratch = target.with_name(f".ogmm-{secrets.token_hex(6)}.tmp")
    try:
        scratch.touch(exist_ok=False)
        try:
            yield scratch, target
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise OGMMError(f"cannot write {path}: {brief(error)}") from error
