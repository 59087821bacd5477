"""Stage 1 of `auto`: search among valid, sparse graphs for a set with the expert's statistics.

At each step every graph proposes one random edit, one forward pass scores them all, and the edits
that bring the set closer to the stored BatchNorm statistics are kept. No gradient passes through
edges or types, so this works for any model, and the graphs are valid at every step.
"""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import nll_loss
from torch_geometric.data import Batch

from ogmm.experts.expert import Expert
from ogmm.experts.moments import Statistics
from ogmm.graphs.batching import sum_by_graph
from ogmm.runtime.progress import track
from ogmm.synthesis.edits import Editor
from ogmm.synthesis.inversion import SynthesisSettings, Synthetic, Weight
from ogmm.synthesis.losses import gaussian_kl
from ogmm.synthesis.numbers import fit_numbers
from ogmm.synthesis.sketches import Codec, Sketch, to_batch


class SearchSettings(SynthesisSettings):
    """The settings of the search.

    Attributes:
        label_weight: Draws each graph to a label. At 0 the graphs reveal the expert's class prior.
        degree_weight: Favours low degrees, which layers that normalise by degree leave open.
        typical_weight: Keeps a few odd graphs from supplying the variance of the whole set.
    """

    graphs: Annotated[int, Field(ge=2)] = 64
    steps: Annotated[int, Field(ge=0)] = 150
    max_nodes: int = 45
    label_weight: Weight = 0.0
    degree_weight: Weight = 0.01
    typical_weight: Weight = 0.015


class Search:
    """The current graphs, with each one's share of the statistics and its own cost."""

    def __init__(self, expert: Expert, settings: SearchSettings) -> None:
        self.expert, self.settings, self.stored = expert, settings, Statistics(expert)
        self.codecs = Codec(expert.features), Codec(expert.edge_features)
        rng = np.random.default_rng(int(torch.randint(2**31, ())))
        self.editor = Editor(rng, *self.codecs, (settings.min_nodes, settings.max_nodes))
        self.labels = (torch.arange(settings.graphs) % len(expert.classes)).to(expert.device)
        self.sketches = [self.editor.random() for _ in range(settings.graphs)]
        self.moments, self.costs = self._score(self._batch(self.sketches))

    @torch.no_grad()
    def step(self) -> float:
        """Propose an edit to every graph and keep the good ones; returns the loss."""
        proposed = self.editor.propose(self.sketches)
        new_moments, new_costs = self._score(self._batch(proposed))
        total, cost = self.moments.sum(0), self.costs.sum()
        shifts, changes = new_moments - self.moments, new_costs - self.costs
        # Edits that each help alone can overshoot together, so take the best run of the best.
        order = (gaussian_kl(total + shifts, self.stored) + changes).argsort(stable=True)
        totals = torch.cat([total[None], shifts[order]]).cumsum(0)
        costs = torch.cat([cost[None], changes[order]]).cumsum(0)
        loss, count = (gaussian_kl(totals, self.stored) + costs).nan_to_num(torch.inf).min(0)
        accepted = order[:count]
        self.moments[accepted], self.costs[accepted] = new_moments[accepted], new_costs[accepted]
        for index in accepted.tolist():
            self.sketches[index] = proposed[index]
        return loss.item()

    def descend(self) -> None:
        """Fit the continuous features, if there are any."""

        def loss(batch: Batch) -> Tensor:
            shares, costs = self._score(batch)
            return gaussian_kl(shares.sum(0), self.stored) + costs.sum()

        if any(codec.continuous for codec in self.codecs):
            self.sketches = fit_numbers(
                self.sketches, self._batch(self.sketches), self.codecs, loss
            )
            self.moments, self.costs = self._score(self._batch(self.sketches))

    @torch.no_grad()
    def draw(self) -> Batch:
        """The graphs, each labelled with the expert's own prediction."""
        batch = self._batch(self.sketches)
        batch.y = self.expert.log_probs(batch).argmax(1)
        return batch

    def _batch(self, sketches: list[Sketch]) -> Batch:
        return to_batch(sketches, *self.codecs).to(self.expert.device)

    def _score(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each graph's BatchNorm `moments`, and its part of the mean of the per-graph costs."""
        reading = self.expert.read_together(batch, self.expert.findings.norms)
        shares = self.stored.moments(reading, batch)
        degrees = batch.edge_index[0].bincount(minlength=batch.num_nodes).float()
        crowding = sum_by_graph(degrees[:, None].square(), batch.batch, batch)[:, 0]
        wrong = nll_loss(reading.log_probs, self.labels, reduction="none")
        offsets = (shares[:, 1] / shares[:, 0]).square()
        costs = (
            self.settings.degree_weight * (crowding / batch.ptr.diff()).log()
            + self.settings.label_weight * wrong
            + self.settings.typical_weight * offsets @ self.stored.share
        )
        return shares, costs / batch.num_graphs


def search(expert: Expert, settings: SearchSettings) -> Synthetic:
    """Make valid graphs whose BatchNorm statistics match the expert's."""
    state, losses = Search(expert, settings), []
    for step in track(range(settings.steps), f"synthesising from {expert.name}"):
        if step in (0, settings.steps // 2):
            state.descend()
        losses.append(state.step())
    return Synthetic(state.draw(), torch.tensor(losses))
