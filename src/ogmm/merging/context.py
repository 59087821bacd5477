"""What a merge method is given."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Batch

from ogmm.graphs.batching import batches, collate, unbatch
from ogmm.graphs.graphset import GraphSet
from ogmm.merging.gates import Gate
from ogmm.merging.model import Provenance
from ogmm.merging.panel import Panel, Seat
from ogmm.merging.table import Table, tabulate
from ogmm.storage.cache import Cache
from ogmm.synthesis.run import Settings, synthesize_each


@dataclass(frozen=True)
class Labelled:
    """Graphs in the panel's layout, and their `labels` as indices into its classes."""

    graphs: GraphSet
    labels: Tensor


@dataclass(frozen=True)
class Context:
    """The experts and whatever else the user has. A method sees no other data."""

    panel: Panel
    provenance: Provenance
    cache: Cache
    executor: Executor | None = None
    unlabeled: GraphSet | None = None
    labeled: Labelled | None = None
    class_prior: Tensor | None = None

    @property
    def device(self) -> torch.device:
        return self.panel.knows.device

    def synthesize(self, settings: Settings, seats: Sequence[Seat] | None = None) -> list[Labelled]:
        """Stage 1 for each of `seats`, by default for all, in the panel's terms."""
        panel, seats = self.panel, self.panel.seats if seats is None else seats
        experts = [seat.expert for seat in seats]
        made = synthesize_each(experts, settings, self.provenance.seed, self.cache, self.executor)
        lifted = [seat.lift(own.batch) for seat, own in zip(seats, made, strict=True)]
        return [
            Labelled(
                GraphSet(unbatch(batch), panel.features, panel.classes, panel.edge_features),
                batch.y,
            )
            for batch in lifted
        ]

    def join(self, parts: Sequence[Labelled]) -> Batch:
        """`parts` as one labelled batch on the experts' device."""
        graphs = [graph for part in parts for graph in part.graphs]
        batch = collate(graphs, self.panel.features, self.panel.edge_features)
        batch.y = torch.cat([part.labels for part in parts])
        return batch.to(self.device)

    def tabulate(self, graphs: GraphSet, gate: Gate, only: int | None = None) -> Table:
        """Run every expert once on `graphs`, or `only` the one in that seat."""
        seats, tables = torch.arange(len(self.panel), device=self.device), []
        for batch in batches(graphs, graphs.features, graphs.edge_features):
            batch = batch.to(self.device)
            wanted = None if only is None else (seats == only).expand(batch.num_graphs, -1)
            tables.append(tabulate(self.panel, batch, gate.inputs(batch), True, wanted))
        return Table.join(tables)

    def describe(
        self,
        *steps: str,
        synthesis: Settings | None = None,
        losses: Sequence[float] = (),
        notes: Sequence[str] = (),
    ) -> Provenance:
        """The provenance of the merge, with what the method did."""
        made = None if synthesis is None else synthesis.model_dump(mode="json")
        return self.provenance.model_copy(
            update={
                "steps": steps,
                "synthesis": made,
                "losses": tuple(losses),
                "notes": tuple(notes),
            }
        )
