"""`ogmm bench`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from ogmm.cli.options import JobOptions, pairs

if TYPE_CHECKING:
    from ogmm.bench.setup import Setup

Seeds = Annotated[int | None, Option(min=1, help="The number of seeds, in place of the usual.")]


@dataclass(frozen=True)
class BenchOptions:
    """Where a benchmark reads and writes."""

    data: Annotated[
        Path | None, Option(help="The folder of the data sets; else PyG downloads them.")
    ] = None
    out: Annotated[Path, Option("--out", "-o", help="The folder for the JSON results.")] = Path(
        "results"
    )
    tiny: Annotated[
        bool, Option("--tiny", help="Only test the code: a few steps of everything.")
    ] = False

    def setup(self) -> Setup:
        from ogmm.bench.setup import Setup
        from ogmm.storage.cache import Cache

        return Setup(self.data and self.data.resolve(), Cache.of(True), self.tiny)


def paper(
    bench: BenchOptions,
    jobs: JobOptions,
    experts: Annotated[
        Path | None, Option(help="The authors' checkpoints; else experts are trained.")
    ] = None,
    part: Annotated[
        list[str] | None, Option(help="main, auto, ablations, k, sweeps or edges-per-node.")
    ] = None,
    sweep: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="Try these values of a setting.")
    ] = None,
    dataset: Annotated[list[str] | None, Option(help="Only these data sets.")] = None,
    seeds: Seeds = None,
) -> None:
    """The OGMM paper's experiment, beside its reported figures."""
    from ogmm.bench.runner import bench_paper
    from ogmm.workflows.yamlfile import parse_yaml

    sweeps = {key: parse_yaml(f"[{values}]", "--sweep") for key, values in pairs(sweep, "--sweep")}
    with jobs.open() as executor:
        _print(
            bench_paper(
                bench.setup(),
                bench.out,
                executor,
                authors=experts and experts.resolve(),
                parts=part or (),
                sweeps=sweeps,
                datasets=dataset or (),
                seeds=seeds,
            )
        )


def suite(
    bench: BenchOptions,
    jobs: JobOptions,
    role: Annotated[
        list[str] | None, Option(help="Only the tuning, or the reporting, tasks.")
    ] = None,
    task: Annotated[
        list[str] | None, Option(help="Only these tasks, such as hERG/PubChem.")
    ] = None,
    row: Annotated[
        list[str] | None, Option(help="Only these rows; any merge method is one.")
    ] = None,
    seeds: Seeds = None,
) -> None:
    """Many shifts on many data sets, scored on seen and unseen domains."""
    from ogmm.bench.runner import bench_suite

    with jobs.open() as executor:
        _print(
            bench_suite(
                bench.setup(),
                bench.out,
                executor,
                roles=role or (),
                rows=row or (),
                tasks=task or (),
                seeds=seeds,
            )
        )


def speed(bench: BenchOptions) -> None:
    """Time and memory, as ratios to baselines in the same run."""
    from ogmm.bench.runner import bench_speed

    _print([bench_speed(bench.setup(), bench.out)])


def tables(
    results: Annotated[Path, Argument(help="A folder of JSON results.")],
    update: Annotated[
        list[Path] | None,
        Option(help="Rewrite the marked tables in these Markdown files, and draw the plots."),
    ] = None,
) -> None:
    """Print the tables of earlier runs."""
    from ogmm.bench.pages import result_files, update_pages

    if update:
        update_pages(results, update)
    else:
        _print(result_files(results))


def _print(paths: Iterable[Path]) -> None:
    from ogmm.bench.pages import tables_of

    for name, table in tables_of(list(paths)).items():
        echo(f"## {name}\n\n{table}\n")
