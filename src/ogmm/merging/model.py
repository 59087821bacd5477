"""The merged model, which is the same for every method but for its parts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import compress

import torch
from pydantic import Field, JsonValue
from torch import Tensor
from torch_geometric.data import Batch

from ogmm.experts.classifier import Classifier
from ogmm.experts.expert import Expert
from ogmm.experts.record import ExpertRecord
from ogmm.graphs.batching import Graphs
from ogmm.graphs.features import Features
from ogmm.merging.masks import apply_masks
from ogmm.merging.mixer import Mixer, Space
from ogmm.merging.panel import Panel
from ogmm.merging.table import Table, tabulate
from ogmm.runtime.records import Record
from ogmm.storage.container import Contents, nest


class Provenance(Record):
    """How a merge was made.

    Attributes:
        method: The method that was asked for.
        steps: What it did, in words.
        seed: The seed of every random choice.
        settings: All of the method's settings, defaults included.
        synthesis: The settings of stage 1, if it ran, from which its graphs can be made again.
        losses: Stage 2's loss in each epoch, if it trained.
        notes: What the user was warned of.
        versions: The versions of ogmm, PyTorch and PyG.
    """

    method: str
    steps: tuple[str, ...] = ()
    seed: int = 0
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    synthesis: dict[str, JsonValue] | None = None
    losses: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()
    versions: dict[str, str] = Field(default_factory=dict)


class MergeRecord(Record):
    """Everything about a merge but its tensors."""

    experts: tuple[ExpertRecord, ...] = Field(min_length=1)
    features: Features
    edge_features: Features | None
    classes: tuple[str, ...]
    gate: str
    gate_options: dict[str, int]
    space: Space
    provenance: Provenance


class MergedModel(Classifier):
    """Several experts that predict as one model. `ogmm.merge` and `ogmm.load` return it.

    Attributes:
        provenance: The method, settings and seed that made it, and what the method did.
    """

    def __init__(
        self,
        panel: Panel,
        mixer: Mixer,
        provenance: Provenance,
        masks: Sequence[Mapping[str, Tensor]] | None = None,
    ) -> None:
        super().__init__()
        self.name = f"merge ({provenance.method})"
        self.features, self.edge_features = panel.features, panel.edge_features
        self.classes = panel.classes
        self.panel, self.mixer, self.provenance = panel, mixer, provenance
        self.masks = [
            {k: m.detach().cpu() for k, m in own.items()} for own in masks or [{}] * len(panel)
        ]
        self.masked = panel.reseated(
            [
                expert.with_weights(apply_masks(expert, own)) if own else expert
                for expert, own in zip(panel.experts, self.masks, strict=True)
            ]
        )
        self.requires_grad_(False).eval()

    @property
    def experts(self) -> list[Expert]:
        """The experts as they were given, without masks, in the order of `route`'s columns."""
        return self.panel.experts

    @property
    def method(self) -> str:
        """The `method` that made this merge."""
        return self.provenance.method

    def log_probs(self, batch: Batch) -> Tensor:
        return self.decide(batch)[0]

    def dense_log_probs(self, batch: Batch) -> Tensor:
        return self.decide(batch, sparse=False)[0]

    def needed_experts(self) -> list[Expert]:
        return list(compress(self.masked.experts, self.mixer.gate.active.tolist()))

    def decide(self, batch: Batch, *, sparse: bool = True) -> tuple[Tensor, Tensor]:
        """Log-probabilities and expert weights. If `sparse`, experts without weight don't run."""
        gate = self.mixer.gate
        inputs = gate.inputs(batch)
        wanted = gate.wanted(inputs) if sparse else None
        table = tabulate(self.masked, batch, inputs, gate.needs_misfit, wanted)
        result: tuple[Tensor, Tensor] = self.mixer(table)
        return result

    @torch.no_grad()
    def route(self, graphs: Graphs) -> Tensor:
        """Each expert's weight for each graph, `[graphs, experts]`; rows sum to 1."""
        parts = [self.decide(batch)[1].cpu() for batch in self.batches(graphs)]
        return torch.cat(parts) if parts else torch.zeros(0, len(self.panel))

    @torch.no_grad()
    def survey(self, batch: Batch) -> Table:
        """What every expert, as it was given, says about the graphs."""
        return tabulate(self.panel, batch, self.mixer.gate.inputs(batch), with_misfit=True)

    def contents(self) -> Contents:
        parts = [expert.contents() for expert in self.experts]
        tensors = nest("mixer", self.mixer.state_dict())
        for index, (part, masks) in enumerate(zip(parts, self.masks, strict=True)):
            tensors |= nest(f"experts.{index}", part.tensors) | nest(f"masks.{index}", masks)
        record = MergeRecord(
            experts=tuple(part.record for part in parts),
            features=self.features,
            edge_features=self.edge_features,
            classes=self.classes,
            gate=self.mixer.gate.kind,
            gate_options=self.mixer.gate.options(),
            space=self.mixer.space,
            provenance=self.provenance,
        )
        return Contents("merge", record.model_dump(mode="json"), tensors)

    def __repr__(self) -> str:
        names = ", ".join(expert.name for expert in self.experts)
        return f"MergedModel(method={self.method!r}, experts=[{names}], classes={self.classes})"
