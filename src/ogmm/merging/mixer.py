"""The arithmetic of every merge: adjust each expert's output, mix by a gate, then calibrate."""

from typing import Literal

import torch
from torch import Tensor, nn

from ogmm.merging.gates import Gate
from ogmm.merging.panel import IMPOSSIBLE, Panel
from ogmm.merging.table import Table

Space = Literal["probabilities", "logits"]


class Mixer(nn.Module):
    """Turns a `Table` into log-probabilities. As built, it adjusts and calibrates nothing.

    Attributes:
        gate: Weights the experts for each graph.
        space: Whether probabilities or logits are averaged.
        expert_scale: The factor on each expert's log-probabilities, `[E, 1]`.
        expert_bias: What is added to them, `[E, C]`.
        expert_prior: The log of the class prior that is taken out of them, `[E, C]`.
        fade: The powers of the gate's familiarity by which an expert's output, and its prior, are
            multiplied. Far from its data an expert is neither sure nor ruled by its prior.
        scale: The factor on the mixture's log-probabilities.
        bias: What is added to them, `[C]`.
    """

    knows: Tensor
    expert_prior: Tensor
    fade: Tensor

    def __init__(self, panel: Panel, gate: Gate, space: Space = "probabilities") -> None:
        super().__init__()
        self.gate, self.space = gate, space
        experts, classes = panel.knows.shape
        self.register_buffer("knows", panel.knows, persistent=False)
        self.expert_scale = nn.Parameter(torch.ones(experts, 1))
        self.expert_bias = nn.Parameter(torch.zeros(experts, classes))
        self.register_buffer("expert_prior", torch.zeros(experts, classes))
        self.register_buffer("fade", torch.zeros(2))
        self.scale = nn.Parameter(torch.ones(()))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.to(panel.knows.device).requires_grad_(False).eval()

    def forward(self, table: Table) -> tuple[Tensor, Tensor]:
        """Log-probabilities `[G, C]`, and the gate's weights `[G, E]`."""
        weights = self.gate(table)
        mixed = self.mix(self.adjust(table), weights)
        return (self.scale * mixed + self.bias).log_softmax(1), weights

    def adjust(self, table: Table) -> Tensor:
        """Each expert's adjusted log-probabilities, `[G, E, C]`."""
        familiarity = self.gate.familiarity(table)[:, :, None]
        adjusted = (
            self.expert_scale * table.log_probs - familiarity ** self.fade[1] * self.expert_prior
        )
        adjusted = familiarity ** self.fade[0] * adjusted + self.expert_bias
        return torch.where(self.knows, adjusted, IMPOSSIBLE).log_softmax(2)

    def mix(self, log_probs: Tensor, weights: Tensor) -> Tensor:
        """For each class, the weighted mean over the experts that know it."""
        votes = weights[:, :, None] * self.knows
        total = votes.sum(1)
        shares = votes / total[:, None].clamp(min=1e-12)
        if self.space == "logits":
            mixed = (shares * log_probs).sum(1)
        else:
            log_shares = torch.where(shares > 0, shares.clamp(min=1e-30).log(), IMPOSSIBLE)
            mixed = (log_shares + log_probs).logsumexp(1)
        return torch.where(total > 0, mixed, IMPOSSIBLE)
