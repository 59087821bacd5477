"""Prediction from file to file, in shards, with memory that does not grow with the input."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.data import Batch

from ogmm.evaluation.trust import SIGNALS, trust_signals
from ogmm.experts.classifier import Classifier
from ogmm.graphs.readers import Encoder, Entry, Featurizer, Source, stream
from ogmm.merging.model import MergedModel
from ogmm.runtime.errors import OGMMError
from ogmm.runtime.jobs import run_jobs
from ogmm.runtime.progress import track
from ogmm.runtime.seeding import repeatable
from ogmm.storage.atomic import atomic_write

ROWS_PER_SHARD = 1000

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


@dataclass(frozen=True)
class Tally:
    """How many rows were written, how many have no prediction, and how many have only a remark."""

    rows: int = 0
    failed: int = 0
    remarked: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.rows + other.rows, self.failed + other.failed, self.remarked + other.remarked
        )


@dataclass(frozen=True)
class ShardJob:
    """Turns raw entries into lines of CSV. It is idempotent, and can be sent to another process."""

    model: Classifier
    encoder: Encoder
    trust: bool

    @property
    def number_columns(self) -> list[str]:
        experts = self.model.experts if isinstance(self.model, MergedModel) else []
        return [
            *(f"p_{name}" for name in self.model.classes),
            *(f"weight_{expert.name}" for expert in experts),
            *(SIGNALS if self.trust else ()),
        ]

    def __call__(self, entries: list[Entry]) -> tuple[str, Tally]:
        rows, classes = self.encoder.encode(entries), self.model.classes
        with repeatable(0), torch.no_grad():
            batches = self.model.batches([row.graph for row in rows if row.graph is not None])
            numbers = iter(
                [values for batch in batches for values in self._numbers(batch).tolist()]
            )
        lines, blank, failed, remarked = [], [""] * (1 + len(self.number_columns)), 0, 0
        for row in rows:
            values, note = ([] if row.graph is None else next(numbers)), row.note
            probs = values[: len(classes)]
            if probs and math.isfinite(sum(probs)):
                cells = [classes[probs.index(max(probs))], *(_rounded(value) for value in values)]
                remarked += bool(note)
            else:
                cells, note = [*blank], note or "the model's output is not a number"
                failed += 1
            lines.append([row.number, row.id, *cells, note])
        return as_csv(lines), Tally(len(rows), failed, remarked)

    def _numbers(self, batch: Batch) -> Tensor:
        model = self.model
        if not isinstance(model, MergedModel):
            return model.log_probs(batch).exp()
        log_probs, weights = model.decide(batch)
        signals = trust_signals(model, model.survey(batch)).values() if self.trust else ()
        return torch.column_stack([log_probs.exp().cpu(), weights.cpu(), *signals])


def predict_file(
    model: Classifier,
    source: Source,
    out: Path,
    *,
    featurizer: Featurizer | None = None,
    trust: bool = False,
    executor: Executor | None = None,
) -> Tally:
    """Write one CSV row for each row of `source`, in order; `out` changes only if all goes well."""
    if trust and not isinstance(model, MergedModel):
        raise OGMMError(f"--trust compares experts, and {model.name!r} is a single model")
    encoder, entries = stream(source, model.features, model.edge_features, featurizer)
    job, tally = ShardJob(model, encoder, trust), Tally()
    with atomic_write(out) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(as_csv([["row", "id", "class", *job.number_columns, "note"]]))
        for text, counts in track(run_jobs(job, _shards(entries), executor), "thousands of rows"):
            file.write(text)
            tally += counts
    return tally


def as_csv(lines: Iterable[Iterable[object]]) -> str:
    """CSV text in which no cell can become a spreadsheet formula.

    Text is always quoted, so that a program that splits at semicolons cannot cut a formula loose.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([_defused(cell) for cell in line] for line in lines)
    return buffer.getvalue()


def _defused(cell: object) -> object:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def _rounded(value: float) -> float | str:
    return round(value, 7) if math.isfinite(value) else ""


def _shards(entries: Iterator[Entry]) -> Iterator[list[Entry]]:
    while shard := list(islice(entries, ROWS_PER_SHARD)):
        yield shard
