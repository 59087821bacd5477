"""Running a benchmark and writing its results, one JSON file for each part."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

from ogmm.bench import paper
from ogmm.bench.datasets import locate
from ogmm.bench.results import Results
from ogmm.bench.setup import Setup
from ogmm.merging.methods import METHODS
from ogmm.runtime.errors import choose
from ogmm.storage.atomic import make_folder, require_writable


def bench_paper(
    setup: Setup,
    out: Path,
    executor: Executor | None,
    *,
    authors: Path | None = None,
    parts: Sequence[str] = (),
    sweeps: Mapping[str, Sequence[object]] | None = None,
    datasets: Sequence[str] = (),
    seeds: int | None = None,
) -> list[Path]:
    """Run the named `parts` of the paper's experiment and any `sweeps`; with neither, all parts."""
    chosen = {name: choose(paper.PARTS, name, "part") for name in parts or ([] if sweeps else paper.PARTS)}
    commands = {name: f"ogmm bench paper --part {name}" for name in chosen}
    for key, values in (sweeps or {}).items():
        for value in values:
            METHODS["ogmm"].defaults.updated({key: value}, "--sweep")
        chosen[key] = paper.Part(paper.sweep(key, values))
        commands[key] = f"ogmm bench paper --sweep {key}={','.join(map(str, values))}"
    for name in datasets:
        choose(dict.fromkeys(paper.DATASETS), name, "data set")
    paths = []
    for name, part in chosen.items():
        part = replace(part, datasets=datasets or part.datasets, seeds=seeds or part.seeds)
        path = _prepare(out / f"paper-{name}.json", part.datasets, setup)
        runs = [paper.Run(setup, part, d, seed, authors) for d in part.datasets for seed in range(part.seeds)]
        command = commands[name] + _flags(setup, experts=authors and "CHECKPOINTS", dataset=datasets, seeds=seeds)
        Results.gather(command, paper.run_paper, runs, executor).write(path)
        paths.append(path)
    return paths


def _prepare(path: Path, datasets: Sequence[str], setup: Setup) -> Path:
    """Find what can go wrong with the data or the output before the long work."""
    make_folder(path.parent)
    require_writable(path)
    for name in datasets:
        locate(name, setup.data)
    return path


def _flags(setup: Setup, **options: object) -> str:
    """The flags that repeat a run, with placeholders for local paths."""
    flags = " --data DATA" * bool(setup.data) + " --tiny" * setup.tiny
    for name, given in options.items():
        values = given if isinstance(given, list | tuple) else [given] * bool(given)
        flags += "".join(f" --{name} {value}" for value in values)
    return flags
