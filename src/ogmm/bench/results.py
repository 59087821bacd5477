"""Measurements, how they are gathered, and their JSON files."""

import json
import math
import os
import platform
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import torch

from ogmm.evaluation.comparison import majority
from ogmm.evaluation.metrics import METRICS, score
from ogmm.experts.classifier import Classifier
from ogmm.graphs.graphset import GraphSet
from ogmm.runtime.errors import OGMMError, OGMMWarning, brief
from ogmm.runtime.jobs import run_jobs
from ogmm.runtime.progress import track
from ogmm.storage.atomic import write_text

J = TypeVar("J")

Measurement = dict[str, Any]
"""A `task`, `domain`, `seed` and `row`, and the values that were measured there."""

MEAN_EXPERT = "mean expert"
BEST_EXPERT = "best expert (needs labels)"
MAJORITY = "majority class (needs labels)"
POOLED = "GIN on pooled data (needs data)"


def ratio(
    row: str, baseline: str, target: str, ours: float, theirs: float, unit: str = "s"
) -> Measurement:
    """A measurement of the speed benchmark: our cost, and a baseline's in the same run."""
    return {
        "row": row,
        "baseline": baseline,
        "target": target,
        "unit": unit,
        "ours": ours,
        "theirs": theirs,
    }


@dataclass(frozen=True)
class Scorer:
    """Scores models on one domain of one run."""

    task: str
    domain: str
    seed: int
    graphs: GraphSet

    @property
    def labels(self) -> torch.Tensor:
        return torch.cat([graph.y for graph in self.graphs])

    def measurement(self, row: str, **values: float) -> Measurement:
        place = {"task": self.task, "domain": self.domain, "seed": self.seed, "row": row}
        return {**place, "graphs": len(self.graphs), **values}

    @torch.no_grad()
    def __call__(self, row: str, model: Classifier, **values: float) -> Measurement:
        log_probs = torch.cat([model.log_probs(batch) for batch in model.batches(self.graphs)])
        return self.measurement(row, **score(log_probs.cpu(), self.labels), **values)

    def references(self, experts: Sequence[Classifier]) -> Iterator[Measurement]:
        """The mean expert, the one with the best balanced accuracy, and the majority class."""
        scores = pd.DataFrame([self(expert.name, expert) for expert in experts])[list(METRICS)]
        yield self.measurement(MEAN_EXPERT, **dict(scores.mean()))
        yield self.measurement(
            BEST_EXPERT, **dict(scores.iloc[int(scores["balanced_accuracy"].argmax())])
        )
        always = majority(self.labels, len(self.graphs.classes))
        yield self.measurement(MAJORITY, **score(always.log_probs, self.labels))


@dataclass(frozen=True)
class Results:
    """What one command measured, how long it took and on what."""

    command: str
    machine: str
    seconds: float
    measurements: list[Measurement]

    @classmethod
    def gather(
        cls,
        command: str,
        job: Callable[[J], Iterable[Measurement]],
        inputs: Sequence[J],
        executor: Executor | None,
    ) -> "Results":
        """Run `job` on each input, and keep the measurements in the inputs' order."""
        start = time.perf_counter()
        done = track(run_jobs(partial(_quietly, job), inputs, executor), "runs", len(inputs))
        measurements = [measurement for part in done for measurement in part]
        return cls(command, _machine(), round(time.perf_counter() - start), measurements)

    @classmethod
    def read(cls, path: Path) -> "Results":
        try:
            return cls(**json.loads(path.read_text(encoding="utf-8")))
        except (OSError, ValueError, TypeError) as error:
            raise OGMMError(f"cannot read the results in {path}: {brief(error)}") from error

    def write(self, path: Path) -> None:
        """Save as JSON, with one measurement a line so that two runs can be compared by `diff`."""
        head = json.dumps(
            {"command": self.command, "machine": self.machine, "seconds": self.seconds}
        )
        lines = ",\n".join(
            json.dumps({k: _plain(v) for k, v in m.items()}) for m in self.measurements
        )
        write_text(path, f'{head[:-1]}, "measurements": [\n{lines}\n]}}\n')

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.measurements)


def _quietly(job: Callable[[J], Iterable[Measurement]], item: J) -> list[Measurement]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OGMMWarning)  # the benchmarks provoke these on purpose
        return list(job(item))


def _plain(value: object) -> object:
    if isinstance(value, float):
        return round(value, 4) if math.isfinite(value) else None
    return value


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor() or platform.machine()
    libraries = f"torch {version('torch')}, PyG {version('torch-geometric')}"
    return f"{os.cpu_count()} cores of {processor}, {libraries}"
