"""Progress bars on stderr. The library is silent unless a caller asks for them."""

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

T = TypeVar("T")

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
_bars: ContextVar[Progress | None] = ContextVar("bars", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show a bar for each `track`ed loop inside the block, if stderr is a terminal."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    bars = Progress(*columns, console=stderr, transient=True, redirect_stdout=False)
    token = _bars.set(bars if stderr.is_terminal else None)
    try:
        yield
    finally:
        _bars.reset(token)
        if bars.live.is_started:
            bars.stop()


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate over `items`, under a bar if `show_progress` is in force."""
    bars = _bars.get()
    if bars is None:
        yield from items
        return
    bars.start()
    task = bars.add_task(description, total=len(items) if isinstance(items, Sized) else total)
    try:
        for item in items:
            yield item
            bars.advance(task)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()  # so that results can be printed without a bar in the way
