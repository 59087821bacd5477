"""Running a benchmark and writing its results, one JSON file for each part."""

import shlex
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import get_args

from ogmm.bench import paper, speed, suite
from ogmm.bench.datasets import locate
from ogmm.bench.results import Results
from ogmm.bench.setup import Setup
from ogmm.bench.tasks import TASKS, Role
from ogmm.merging.methods import METHODS
from ogmm.runtime.errors import choose
from ogmm.storage.atomic import make_folder, require_writable

SUITE_SEEDS = 3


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
    chosen = {
        name: choose(paper.PARTS, name, "part") for name in parts or ([] if sweeps else paper.PARTS)
    }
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
        runs = [
            paper.Run(setup, part, d, seed, authors)
            for d in part.datasets
            for seed in range(part.seeds)
        ]
        command = commands[name] + _flags(
            setup, experts=authors and "CHECKPOINTS", dataset=datasets, seeds=seeds
        )
        Results.gather(command, paper.run_paper, runs, executor).write(path)
        paths.append(path)
    return paths


def bench_suite(
    setup: Setup,
    out: Path,
    executor: Executor | None,
    *,
    roles: Sequence[str] = (),
    rows: Sequence[str] = (),
    tasks: Sequence[str] = (),
    seeds: int | None = None,
) -> list[Path]:
    """Run the suite's tasks of each of `roles`; by default all rows of all tasks."""
    for row in rows:
        choose(dict.fromkeys([*suite.ROWS, *METHODS]), row, "row")
    by_name = {task.name: task for task in TASKS}
    wanted = [choose(by_name, name, "task") for name in tasks] or TASKS
    groups = {role: [task for task in wanted if task.role == role] for role in get_args(Role)}
    paths = []
    for role in roles or groups:
        if chosen := choose(groups, role, "role"):
            path = _prepare(out / f"suite-{role}.json", [task.dataset for task in chosen], setup)
            runs = [
                suite.Run(setup, t, seed, rows or suite.ROWS)
                for t in chosen
                for seed in range(seeds or SUITE_SEEDS)
            ]
            command = f"ogmm bench suite --role {role}" + _flags(
                setup, row=rows, task=tasks, seeds=seeds
            )
            Results.gather(command, suite.run_suite, runs, executor).write(path)
            paths.append(path)
    return paths


def bench_speed(setup: Setup, out: Path) -> Path:
    """Measure every ratio. Nothing else should run on the machine meanwhile."""
    path = _prepare(out / "speed.json", ["NCI1", "hERG"], setup)
    Results.gather(f"ogmm bench speed{_flags(setup)}", speed.run_speed, [setup], None).write(path)
    return path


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
        flags += "".join(f" --{name} {shlex.quote(str(value))}" for value in values)
    return flags
