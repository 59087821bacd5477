"""The one error and the one warning that ogmm raises for a user's mistakes."""

import importlib
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")


class OGMMError(Exception):
    """A mistake in the input. The message names the file or expert, the cause and the fix."""


class OGMMWarning(UserWarning):
    """The work went on, but with an assumption or a loss that the user should know of."""


def warn(message: str) -> None:
    """Issue an `OGMMWarning`."""
    warnings.warn(message, OGMMWarning, stacklevel=3)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file, expert or argument before any `OGMMError` in the block."""
    try:
        yield
    except OGMMError as error:
        raise OGMMError(f"{source}: {error}") from error.__cause__


def brief(error: BaseException) -> str:
    """The first line of another library's error, to quote inside one of ours."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__


def listing(items: Iterable[object], most: int = 8) -> str:
    """Items for a message: `a, b, c and 12 more`."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def choose(table: Mapping[str, T], name: str, what: str) -> T:
    """Look `name` up in `table`; a failed look-up lists the choices."""
    if name not in table:
        raise OGMMError(f"unknown {what} {name!r}; choose from {listing(table, most=30)}")
    return table[name]


def require_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise OGMMError(
            f"{purpose} needs {module.partition('.')[0]}, which is not installed; install "
            f'ogmm\'s {extra} extra (in a clone: pip install ".[{extra}]")'
        ) from error


def require_file(path: Path) -> None:
    """Refuse a path that is not a readable file with something in it."""
    try:
        with path.open("rb") as file:
            empty = not file.read(1)
    except OSError as error:
        raise OGMMError(f"cannot read {path}: {brief(error)}") from error
    if empty:
        raise OGMMError(f"cannot read {path}: the file is empty")
