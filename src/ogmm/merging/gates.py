"""Gates: how much each expert counts for each graph."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus
from torch_geometric.data import Batch

from ogmm.graphs.batching import sum_by_graph
from ogmm.graphs.descriptors import expand_types
from ogmm.merging.panel import Panel
from ogmm.merging.table import Table


class Gate(nn.Module, ABC):
    """Maps a `Table` to weights `[G, E]` whose rows sum to 1.

    A gate is rebuilt from a file as `cls(panel, **options())` and then given its tensors.

    Attributes:
        active: Which experts can ever have weight, `[E]`.
    """

    active: Tensor

    kind: ClassVar[str]
    needs_misfit: ClassVar[bool] = False

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self.features = panel.features
        self.register_buffer("active", torch.ones(len(panel), dtype=torch.bool))

    @abstractmethod
    def forward(self, table: Table) -> Tensor:
        """The weights."""

    def inputs(self, batch: Batch) -> Tensor:
        """What the gate takes from the graphs themselves, `[G, D]`."""
        return torch.zeros(batch.num_graphs, 0, dtype=torch.float, device=batch.x.device)

    def wanted(self, inputs: Tensor) -> Tensor | None:
        """Which experts must run for each graph, `[G, E]`; `None` for all."""
        return None

    def familiarity(self, table: Table) -> Tensor:
        """How well each expert knows each graph, `[G, E]`, from 0 to 1."""
        return torch.ones_like(table.misfit)

    def options(self) -> dict[str, int]:
        """The constructor's other arguments."""
        return {}


class UniformGate(Gate):
    """Every expert counts the same."""

    kind = "uniform"

    def forward(self, table: Table) -> Tensor:
        return torch.zeros_like(table.misfit).softmax(1)


class ConfidenceGate(Gate):
    """The most confident expert decides alone."""

    kind = "confidence"

    def forward(self, table: Table) -> Tensor:
        # The mass of the other classes keeps its precision where the top one has rounded to 1.
        doubt = table.log_probs.sort(2).values[..., :-1].logsumexp(2)
        return torch.zeros_like(doubt).scatter(1, doubt.argmin(1, keepdim=True), 1.0)


class TopKGate(Gate):
    r"""OGMM's sparse gate on the sum `g` of a graph's node features; the noise is for training.

    .. math:: softmax(TopK(g W_g + \epsilon \cdot softplus(g W_n), k))
    """

    kind = "top-k"

    def __init__(self, panel: Panel, k: int) -> None:
        super().__init__(panel)
        self.k = max(1, min(k, len(panel)))
        width = sum(block.size for block in panel.features.blocks)
        self.clean = nn.Parameter(torch.zeros(width, len(panel)))
        self.noisy = nn.Parameter(torch.zeros(width, len(panel)))

    def inputs(self, batch: Batch) -> Tensor:
        return sum_by_graph(expand_types(batch.x, self.features), batch.batch, batch)

    def wanted(self, inputs: Tensor) -> Tensor:
        return self.weights(inputs) > 0

    def forward(self, table: Table) -> Tensor:
        return self.weights(table.inputs)

    def weights(self, inputs: Tensor) -> Tensor:
        scores = inputs @ self.clean
        if self.training:
            scores = scores + torch.randn_like(scores) * softplus(inputs @ self.noisy)
        best = scores.topk(self.k, dim=1)
        return torch.zeros_like(scores).scatter(1, best.indices, best.values.softmax(1))

    def options(self) -> dict[str, int]:
        return {"k": self.k}


def r_gate(weights: Tensor) -> Tensor:
    r"""OGMM's load balance: :math:`R_{gate} = CV(\sum_g Gate(g))^2`."""
    load = weights.sum(0)
    return load.var(correction=0) / load.mean().square()
