"""Everything that the report needs a model to be run for."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ogmm.evaluation.comparison import Contender, contenders
from ogmm.evaluation.report.blocks import counted
from ogmm.experts.classifier import Classifier
from ogmm.graphs.batching import unbatch
from ogmm.graphs.classes import Classes
from ogmm.graphs.conform import UNLABELLED, labels_of
from ogmm.graphs.graphset import GraphSet
from ogmm.merging.evidence import EvidenceGate
from ogmm.merging.model import MergedModel
from ogmm.merging.table import tabulate
from ogmm.runtime.errors import OGMMError
from ogmm.runtime.progress import track
from ogmm.storage.cache import Cache
from ogmm.synthesis.run import settings_from, synthesize_each


@dataclass(frozen=True)
class Observed:
    """What a model did on `G` graphs, on the CPU. For a single model `E` is 0.

    Attributes:
        classes: The model's classes.
        rows: The model, then a merge's experts as they were given, then their ensemble.
        labels: Indices into `classes`, or `UNLABELLED`, `[G]`.
        sizes: The number of nodes, `[G]`.
        weights: The gate's weights, `[G, E]`.
        adjusted: Each expert's answer after its masks and adjustments, `[G, E]`.
        origins: For synthetic graphs, the expert that each was made from, `[G]`.
    """

    classes: Classes
    rows: list[Contender]
    labels: Tensor
    sizes: Tensor
    weights: Tensor
    adjusted: Tensor
    origins: Tensor | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def experts(self) -> list[Contender]:
        return [row for row in self.rows if row.role == "expert"]

    @property
    def source(self) -> str:
        """A sentence that says which graphs these are."""
        if self.origins is None:
            return f"Measured on the {counted(len(self), 'graph')} given."
        return (
            f"No graphs were given, so this is measured on the experts' {len(self):,} synthetic "
            "graphs; real ones may differ."
        )

    def labelled(self) -> Observed | None:
        """The part that has labels, if any does."""
        known = self.labels != UNLABELLED
        if known.all():
            return self
        if not known.any():
            return None
        rows = [replace(row, log_probs=row.log_probs[known]) for row in self.rows]
        columns = self.labels, self.sizes, self.weights, self.adjusted
        return Observed(self.classes, rows, *(column[known] for column in columns))


@dataclass(frozen=True)
class Synthesis:
    """Stage 1 of the expert at `index`: graphs and labels in the merge's terms, and the losses."""

    index: int
    graphs: GraphSet
    losses: list[float]
    notes: tuple[str, ...]


def observe(model: Classifier, graphs: GraphSet, origins: Tensor | None = None) -> Observed:
    """Run `model` on `graphs`. Those with `origins` are synthetic, so their labels are ignored."""
    if not graphs:
        raise OGMMError("there are no graphs to report on; leave the argument out")
    rows = contenders(model, graphs)
    labels = labels_of(graphs, model.classes)
    if origins is not None:
        labels.fill_(UNLABELLED)
    sizes = torch.tensor([len(graph.x) for graph in graphs])
    weights = adjusted = torch.zeros(len(graphs), 0)
    if isinstance(model, MergedModel):
        weights, adjusted = _look_inside(model, graphs)
    return Observed(model.classes, rows, labels, sizes, weights, adjusted, origins)


def observe_synthetic(model: MergedModel, made: list[Synthesis]) -> Observed:
    """Run `model` on all of its experts' synthetic graphs."""
    origins = torch.tensor([part.index for part in made for _ in part.graphs])
    return observe(model, GraphSet.join([part.graphs for part in made]), origins)


def stage_one(model: MergedModel, cache: Cache) -> list[Synthesis]:
    """The synthetic graphs that the merge was made with, from the cache or made again."""
    provenance, gate = model.provenance, model.mixer.gate
    if provenance.synthesis is None:
        return []
    used = gate.measured if isinstance(gate, EvidenceGate) else gate.active
    seats = {index: seat for index, seat in enumerate(model.panel.seats) if used[index]}
    experts = [seat.expert for seat in seats.values()]
    settings = settings_from(provenance.synthesis)
    made = synthesize_each(experts, settings, provenance.seed, cache, None)
    layout = model.features, model.classes, model.edge_features
    return [
        Synthesis(
            index, GraphSet(unbatch(seat.lift(own.batch)), *layout), own.losses.tolist(), own.notes
        )
        for (index, seat), own in zip(seats.items(), made, strict=True)
    ]


@torch.no_grad()
def _look_inside(model: MergedModel, graphs: GraphSet) -> tuple[Tensor, Tensor]:
    gate, weights, adjusted = model.mixer.gate, [], []
    for batch in track(model.batches(graphs), "routing"):
        table = tabulate(model.masked, batch, gate.inputs(batch), gate.needs_misfit)
        weights.append(gate(table).cpu())
        adjusted.append(model.mixer.adjust(table).argmax(2).cpu())
    return torch.cat(weights), torch.cat(adjusted)
