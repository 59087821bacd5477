"""OGMM's stage 2 (Wang et al., ICLR 2026): train masks and a sparse gate on synthetic graphs."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import nll_loss
from torch_geometric.data import Batch

from ogmm.merging.context import Context
from ogmm.merging.gates import TopKGate, UniformGate, r_gate
from ogmm.merging.masks import MaskedExpert, MaskTarget, mask_penalty
from ogmm.merging.mixer import Mixer
from ogmm.merging.model import MergedModel
from ogmm.merging.panel import IMPOSSIBLE, Panel
from ogmm.merging.table import Table
from ogmm.runtime.progress import track
from ogmm.runtime.records import Record
from ogmm.synthesis.inversion import InversionSettings, Weight


class OGMMSettings(Record):
    """OGMM's settings. The paper's ablations are `gate`, `masks`, `k` and `synthesis.steps`."""

    synthesis: InversionSettings = InversionSettings()
    gate: bool = True
    k: Annotated[int, Field(ge=1)] = 2
    masks: MaskTarget = "head"
    lambda_gate: Weight = 0.1
    lambda_mask: Weight = 0.01
    gamma_p: Annotated[float, Field(ge=0, le=1)] = 0.5
    gamma_v: Annotated[float, Field(gt=0)] = 0.2
    epochs: Annotated[int, Field(ge=0)] = 20
    batch_size: Annotated[int, Field(ge=1)] = 64
    learning_rate: Weight = 0.01


def ogmm(context: Context, settings: OGMMSettings) -> MergedModel:
    """Merge on the experts' synthetic graphs, or on `labeled` graphs in their place."""
    panel, real = context.panel, context.labeled
    graphs = context.join([real] if real else context.synthesize(settings.synthesis))
    stage = StageTwo(panel, graphs, settings)
    losses = [stage.epoch() for _ in track(range(settings.epochs), "stage 2")]
    parts = {f"{settings.masks} masks": settings.masks != "none", "a top-k gate": settings.gate}
    provenance = context.describe(
        f"trained {' and '.join(part for part, used in parts.items() if used) or 'nothing'} on "
        f"{graphs.num_graphs} {'labelled' if real else 'synthetic'} graphs",
        synthesis=None if real else settings.synthesis,
        losses=losses,
    )
    return MergedModel(panel, stage.mixer, provenance, [member.masks for member in stage.members])


class StageTwo:
    """The masks and the gate, which are all that learns, on one labelled batch."""

    def __init__(self, panel: Panel, graphs: Batch, settings: OGMMSettings) -> None:
        self.panel, self.labels, self.settings = panel, graphs.y, settings
        gate = TopKGate(panel, settings.k) if settings.gate else UniformGate(panel)
        self.mixer = Mixer(panel, gate, "logits")
        self.inputs = gate.inputs(graphs)
        self.members = [
            MaskedExpert(s.expert, settings.masks, s.adapt(graphs)) for s in panel.seats
        ]
        gate.requires_grad_(True).train()
        learned = [
            *gate.parameters(),
            *(m for member in self.members for m in member.masks.values()),
        ]
        self.optimizer = torch.optim.Adam([{"params": learned}], settings.learning_rate)

    def epoch(self) -> float:
        """One pass over the graphs; returns the mean loss."""
        order = torch.randperm(len(self.labels)).to(self.labels.device)
        total = 0.0
        for chosen in order.split(self.settings.batch_size):
            loss = self.loss(chosen)
            if loss.requires_grad:
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
            total += loss.item() * len(chosen)
        return total / len(order)

    def loss(self, chosen: Tensor) -> Tensor:
        r""":math:`C(\hat y, \Gamma(G)) + \lambda_{gate} R_{gate} + \lambda_{mask} R_{mask}`."""
        pairs = zip(self.panel.seats, self.members, strict=True)
        outputs = torch.stack([seat.spread(member.log_probs(chosen)) for seat, member in pairs], 1)
        table = Table(self.inputs[chosen], outputs, outputs.new_zeros(outputs.shape[:2]))
        log_probs, weights = self.mixer(table)
        labels = self.labels[chosen]
        return (
            _cross_entropy(log_probs, labels)
            + self.settings.lambda_gate * r_gate(weights)
            + self.settings.lambda_mask * self.r_mask(outputs, labels)
        )

    def r_mask(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Each masked expert's own cross-entropy, plus the penalty on its mask."""
        total = outputs.new_zeros(())
        for member, own in zip(self.members, outputs.unbind(1), strict=True):
            if member.masks:
                penalty = mask_penalty(
                    member.flat_mask(), self.settings.gamma_p, self.settings.gamma_v
                )
                total = total + _cross_entropy(own, labels) + penalty
        return total


def _cross_entropy(log_probs: Tensor, labels: Tensor) -> Tensor:
    """The mean loss, leaving out graphs whose class the chosen experts have no output for."""
    losses = nll_loss(log_probs, labels, reduction="none")
    return torch.where(losses < -IMPOSSIBLE / 2, losses, 0).mean()
