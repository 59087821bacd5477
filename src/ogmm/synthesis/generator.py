"""OGMM's generator: learned features, and edges sampled from learned probabilities."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import gumbel_softmax
from torch_geometric.data import Batch

from ogmm.graphs.batching import assemble
from ogmm.graphs.features import Features

EdgeModel = Literal["mlp", "bernoulli", "fixed"]

RANDOM_DEGREE = 3.0
"""The mean degree of `fixed` edges, and of `bernoulli` ones before they learn."""

PAIRS_AT_ONCE = 16_384
"""Few enough for the edge encoder's activations to stay in the processor's cache."""


@dataclass(frozen=True)
class Rows:
    """Feature rows, with the relaxed one-hot form of each integer column, by column number."""

    values: Tensor
    relaxed: dict[int, Tensor]

    def __getitem__(self, index: Tensor) -> "Rows":
        return Rows(self.values[index], {c: soft[index] for c, soft in self.relaxed.items()})

    def detach(self) -> "Rows":
        return Rows(self.values.detach(), {})


@dataclass(frozen=True)
class Sample:
    """One draw of all graphs. A pair of nodes is joined where `logits + noise > 0`.

    Attributes:
        sizes: The number of nodes in each graph, `[G]`.
        pairs: Every unordered pair of nodes within a graph, `[2, P]`.
        nodes: The features of each node.
        edges: The features that each pair's edge has if it exists.
        logits: The log-odds of each pair's edge, `[P]`.
        noise: Logistic noise, the difference of Gumbel-softmax's two draws, `[P]`.
        temperature: Gumbel-softmax's temperature.
    """

    sizes: Tensor
    pairs: Tensor
    nodes: Rows
    edges: Rows | None
    logits: Tensor
    noise: Tensor
    temperature: float

    @property
    def present(self) -> Tensor:
        return self.logits + self.noise > 0

    @property
    def owner(self) -> Tensor:
        """The graph of each pair."""
        return torch.repeat_interleave(self.sizes)[self.pairs[0]]

    def weights(self) -> Tensor:
        """Exactly 0 or 1 for each pair, with Gumbel-softmax's straight-through gradient."""
        soft = torch.sigmoid((self.logits + self.noise) / self.temperature)
        return self.present + (soft - soft.detach())

    def graphs(self, present: Tensor) -> tuple[Batch, Rows | None]:
        """The undirected graphs that have the `present` edges, and those edges' features."""
        chosen = present.nonzero()[:, 0]
        one_way = self.pairs.index_select(1, chosen)
        edges = self.edges and self.edges[chosen.repeat(2)]
        edge_index = torch.cat([one_way, one_way.flip(0)], 1)
        edge_attr = None if edges is None else edges.values
        return assemble(self.nodes.values, edge_index, self.sizes, edge_attr), edges


class FreeRows(nn.Module):
    """Features that start as standard normal noise. Integer columns are drawn by Gumbel-softmax."""

    def __init__(self, features: Features, count: int) -> None:
        super().__init__()
        self.features = features
        self.free = nn.Parameter(torch.randn(count, sum(block.size for block in features.blocks)))

    def forward(self) -> Rows:
        parts = self.free.split([block.size for block in self.features.blocks], dim=1)
        columns, relaxed = [], {}
        for (block, span), part in zip(self.features.spans(), parts, strict=True):
            if block.kind == "categorical":
                relaxed[span.start] = gumbel_softmax(part, hard=True)
                part = relaxed[span.start].argmax(1, keepdim=True)
            columns.append(part.to(self.features.dtype))
        return Rows(torch.cat(columns, 1), relaxed)


class EdgeMLP(nn.Module):
    r"""The edge encoder :math:`A_{jk} = \sigma(MLP([x_j; x_k]))`, symmetrised, as logits."""

    def __init__(self, width: int, hidden: int = 16) -> None:
        super().__init__()
        # The first layer is split in two, so that it runs once a node and not once a pair.
        self.left, self.right = nn.Linear(width, hidden), nn.Linear(width, hidden, bias=False)
        self.rest = nn.Sequential(
            nn.ReLU(inplace=True),
            nn.Linear(hidden, hidden),
            nn.ReLU(inplace=True),
            nn.Linear(hidden, 1),
        )

    def forward(self, x: Tensor, pairs: Tensor) -> Tensor:
        left, right = self.left(x), self.right(x)
        forth, back = torch.cat([left, right], 1), torch.cat([right, left], 1)
        logits = []
        for first, second in pairs.split(PAIRS_AT_ONCE, dim=1):
            both_ways = forth.index_select(0, first) + back.index_select(0, second)
            logits.append(self.rest(both_ways.view(2 * len(first), -1)).view(-1, 2).mean(1))
        return torch.cat(logits)


class Generator(nn.Module):
    """All synthetic graphs of one expert, as one batch of parameters."""

    sizes: Tensor
    pairs: Tensor
    fixed: Tensor

    def __init__(
        self,
        features: Features,
        edge_features: Features | None,
        sizes: Tensor,
        edges: EdgeModel,
        temperature: float,
    ) -> None:
        super().__init__()
        self.edges, self.temperature = edges, temperature
        starts = (sizes.cumsum(0) - sizes).tolist()
        pairs = [
            torch.triu_indices(n, n, 1) + at for n, at in zip(sizes.tolist(), starts, strict=True)
        ]
        self.register_buffer("sizes", sizes)
        self.register_buffer("pairs", torch.cat(pairs, 1))
        self.node_rows = FreeRows(features, int(sizes.sum()))
        self.edge_rows = FreeRows(edge_features, self.pairs.size(1)) if edge_features else None
        chance = (
            (RANDOM_DEGREE / (sizes - 1)).clamp(max=0.9).repeat_interleave(sizes * (sizes - 1) // 2)
        )
        if edges == "mlp":
            self.encoder = EdgeMLP(self.node_rows.free.size(1))
        elif edges == "bernoulli":
            self.logits = nn.Parameter(chance.logit())
        else:
            self.register_buffer("fixed", chance.bernoulli() * 2 - 1)

    def forward(self) -> Sample:
        if self.edges == "fixed":
            logits, noise = self.fixed, torch.zeros_like(self.fixed)
        else:
            logits = (
                self.encoder(self.node_rows.free, self.pairs)
                if self.edges == "mlp"
                else self.logits
            )
            noise = torch.rand_like(logits).logit(eps=1e-7)
        edges = None if self.edge_rows is None else self.edge_rows()
        return Sample(
            self.sizes, self.pairs, self.node_rows(), edges, logits, noise, self.temperature
        )
