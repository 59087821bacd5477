"""The command line. Each command parses, calls the library and prints.

Commands import the library inside their bodies, so that `--help` does not wait for PyG.
"""

import os
import signal
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from typing import Annotated, Any

import typer

from ogmm.cli import bench, demo, distill, evaluate, export, inspect, merge, predict, profile, train
from ogmm.cli.options import with_groups
from ogmm.runtime.errors import OGMMError, OGMMWarning
from ogmm.runtime.progress import show_progress, stderr

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
benchmarks = typer.Typer(no_args_is_help=True, help="Run the benchmarks.", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def root(
    show: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Merge graph neural networks that were trained apart, without their training data."""
    if show:
        typer.echo(f"ogmm {version('ogmm')}")
        raise typer.Exit


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Show progress, print each warning once as a line, and end on a mistake with one line."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        shown: set[str] = set()

        def show(message: Warning | str, *_: object, **__: object) -> None:
            if str(message) not in shown:
                shown.add(str(message))
                stderr.print(f"warning: {message}")

        with warnings.catch_warnings(), show_progress():
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", OGMMWarning)
            warnings.showwarning = show
            try:
                command(**arguments)
            except OGMMError as error:
                stderr.print(f"error: {' '.join(str(error).splitlines())}")
                raise typer.Exit(1) from error

    return run


for _command in (
    demo.demo,
    train.train,
    inspect.inspect,
    profile.profile,
    merge.merge,
    predict.predict,
    evaluate.evaluate,
    distill.distill,
    export.export,
):
    app.command()(_guarded(with_groups(_command)))
for _benchmark in (bench.paper, bench.suite, bench.speed, bench.tables):
    benchmarks.command()(_guarded(with_groups(_benchmark)))
app.add_typer(benchmarks, name="bench")


def main() -> None:
    """The `ogmm` program."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # removes scratch files
    sys.path.append(os.curdir)  # where --allow-import finds the user's modules
    app(prog_name="ogmm")
