"""The gate of `auto`: trust each expert as far as the graph resembles its training data."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from ogmm.graphs.descriptors import describe, descriptor_names
from ogmm.merging.gates import Gate
from ogmm.merging.panel import IMPOSSIBLE, Panel
from ogmm.merging.table import Table

MISFIT_FLOOR = 1e-3


class EvidenceGate(Gate):
    r"""Weights experts by their BatchNorm statistics and, where they have them, their profiles.

    .. math:: w_e \propto \exp(b_e - a s_e - \frac{1}{2} \sum_d \lambda_d (g_d - \mu_{ed})^2)

    The strain :math:`s_e` is the log of the graph's misfit, less the `typical` one of the expert's
    own graphs, and :math:`g` holds the graph's descriptors. An expert that lacks one kind of
    evidence takes the others' mean, so it neither gains nor loses by that.

    Attributes:
        base: :math:`b`, `[E]`.
        sharpness: :math:`a`.
        typical: `[E]`.
        measured: Which experts have a strain of their own, `[E]`.
        centres: :math:`\mu`, `[E, D]`; `D` is 0 without profiles.
        precision: :math:`\lambda`, `[D]`.
        profiled: Which experts have a centre, `[E]`.
    """

    kind = "evidence"
    needs_misfit = True

    sharpness: Tensor
    typical: Tensor
    measured: Tensor
    centres: Tensor
    precision: Tensor
    profiled: Tensor

    def __init__(self, panel: Panel, profiles: int) -> None:
        super().__init__(panel)
        experts, width = len(panel), len(descriptor_names(panel.features)) if profiles else 0
        self.base = nn.Parameter(torch.zeros(experts))
        self.register_buffer("sharpness", torch.ones(()))
        self.register_buffer("typical", torch.zeros(experts))
        self.register_buffer("measured", torch.zeros(experts, dtype=torch.bool))
        self.register_buffer("centres", torch.zeros(experts, width))
        self.register_buffer("precision", torch.zeros(width))
        self.register_buffer("profiled", torch.zeros(experts, dtype=torch.bool))

    def inputs(self, batch: Batch) -> Tensor:
        return describe(batch, self.features) if len(self.precision) else super().inputs(batch)

    def wanted(self, inputs: Tensor) -> Tensor:
        return self.active.expand(len(inputs), -1)

    def forward(self, table: Table) -> Tensor:
        scores = self.base - self.sharpness * self.strain(table)
        if len(self.precision):
            scores = scores + self._likeness(table.inputs)
        return torch.where(self.active, scores.clamp(min=IMPOSSIBLE), -torch.inf).softmax(1)

    def familiarity(self, table: Table) -> Tensor:
        return (-self.strain(table)).clamp(max=0).exp()

    def strain(self, table: Table) -> Tensor:
        """How much less each expert knows the graph than it knows its own, in logs, `[G, E]`."""
        own = torch.where(self.measured, log_misfit(table) - self.typical, 0)
        return torch.where(
            self.measured, own, own.sum(1, keepdim=True) / self.measured.sum().clamp(min=1)
        )

    def options(self) -> dict[str, int]:
        return {"profiles": int(len(self.precision) > 0)}

    def _likeness(self, descriptors: Tensor) -> Tensor:
        """The log of each profile's likelihood over the profiles' mean likelihood."""
        scores = -0.5 * ((descriptors[:, None] - self.centres).square() * self.precision).sum(2)
        shares = torch.where(self.profiled, scores, -1e30).log_softmax(1)
        return torch.where(self.profiled, shares + self.profiled.sum().float().log(), 0)


def log_misfit(table: Table) -> Tensor:
    """The misfit on the scale on which experts are compared."""
    return (table.misfit.clamp(max=1e30) + MISFIT_FLOOR).log()
