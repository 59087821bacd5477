"""What the experts say about each graph: all that gates and stage 2 need."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Batch

from ogmm.graphs.batching import select
from ogmm.merging.panel import Panel, Seat


@dataclass(frozen=True)
class Table:
    """One row for each graph.

    Attributes:
        inputs: What the gate takes from the graph itself, `[G, D]`.
        log_probs: Each expert's output in the panel's classes, `[G, E, C]`.
        misfit: The graph's distance from each expert's BatchNorm statistics, `[G, E]`; 0 where it
            was not asked for or the expert has none.
    """

    inputs: Tensor
    log_probs: Tensor
    misfit: Tensor

    def __len__(self) -> int:
        return len(self.log_probs)

    def __getitem__(self, rows: Tensor | slice) -> Table:
        return Table(self.inputs[rows], self.log_probs[rows], self.misfit[rows])

    @classmethod
    def join(cls, tables: Iterable[Table]) -> Table:
        columns = zip(*((t.inputs, t.log_probs, t.misfit) for t in tables), strict=True)
        return cls(*(torch.cat(parts) for parts in columns))


def tabulate(
    panel: Panel, batch: Batch, inputs: Tensor, with_misfit: bool, wanted: Tensor | None = None
) -> Table:
    """Run each expert once, on all graphs or on those for which `wanted` `[G, E]` is set."""
    columns = []
    for index, seat in enumerate(panel.seats):
        rows = None if wanted is None else wanted[:, index]
        if rows is None or rows.all():
            columns.append(_consult(seat, batch, with_misfit))
            continue
        log_probs = inputs.new_zeros(len(rows), len(panel.classes))
        distance = inputs.new_zeros(len(rows))
        if rows.any():
            log_probs[rows], distance[rows] = _consult(seat, select(batch, rows), with_misfit)
        columns.append((log_probs, distance))
    return Table(inputs, *(torch.stack(parts, 1) for parts in zip(*columns, strict=True)))


def _consult(seat: Seat, batch: Batch, with_misfit: bool) -> tuple[Tensor, Tensor]:
    expert, own = seat.expert, seat.adapt(batch)
    layers = list(expert.findings.norms) if with_misfit else []
    reading = expert.read(own, layers)
    log_probs = seat.spread(reading.log_probs)
    return log_probs, seat.statistics.misfit(reading, own) if layers else torch.zeros_like(
        log_probs[:, 0]
    )
