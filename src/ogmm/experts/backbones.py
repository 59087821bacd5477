"""The built-in GCN, GAT, GIN and GraphSAGE classifiers, which load from a file alone."""

from typing import Annotated, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv, GINConv, SAGEConv
from torch_geometric.utils import scatter

from ogmm.graphs.features import Features
from ogmm.runtime.records import Record


class Architecture(Record):
    """The shape of a built-in backbone.

    Attributes:
        kind: The graph layer.
        hidden: The width of each layer; a GAT's heads share it.
        layers: The number of graph layers.
        heads: A GAT's attention heads.
        pooling: How node embeddings become the graph's.
        self_loops: Whether GCN and GAT layers add them.
        batch_norm: Whether BatchNorm follows each layer. Merging without data relies on it.
        norm_eps: BatchNorm's epsilon.
    """

    kind: Literal["gcn", "gat", "gin", "sage"] = "gin"
    hidden: Annotated[int, Field(ge=1, le=8192)] = 32
    layers: Annotated[int, Field(ge=1, le=64)] = 2
    heads: Annotated[int, Field(ge=1)] = 4
    pooling: Literal["sum", "mean", "max"] = "sum"
    self_loops: bool = True
    batch_norm: bool = True
    norm_eps: Annotated[float, Field(gt=0)] = 1e-5

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.kind == "gat" and self.hidden % self.heads:
            raise ValueError(f"a GAT's width must be a multiple of its {self.heads} heads")
        return self


class Backbone(nn.Module):
    """Graph layers, each with BatchNorm and ReLU, then pooling and a linear head."""

    def __init__(self, architecture: Architecture, features: Features, num_classes: int) -> None:
        super().__init__()
        self.architecture = architecture
        hidden = architecture.hidden
        spans = [(span.start, b.size) for b, span in features.spans() if b.kind == "categorical"]
        self.categorical = [column for column, _ in spans]
        self.plain = [column for column in range(features.width) if column not in self.categorical]
        self.embeddings = nn.ModuleList(nn.Embedding(size, hidden) for _, size in spans)
        widths = [len(self.plain) + hidden * bool(spans)] + [hidden] * (architecture.layers - 1)
        self.convs = nn.ModuleList(_conv(architecture, width) for width in widths)
        self.norms = nn.ModuleList(_norm(architecture) for _ in widths)
        self.head = nn.Linear(hidden, num_classes)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        if self.categorical:
            columns = zip(self.categorical, self.embeddings, strict=True)
            embedded = torch.stack([embed(x[:, column].long()) for column, embed in columns]).sum(0)
            x = torch.cat([x[:, self.plain].float(), embedded], 1) if self.plain else embedded
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = norm(conv(x, edge_index)).relu()
        logits: Tensor = self.head(scatter(x, batch, reduce=self.architecture.pooling))
        return logits


def _norm(spec: Architecture) -> nn.Module:
    return nn.BatchNorm1d(spec.hidden, eps=spec.norm_eps) if spec.batch_norm else nn.Identity()


def _conv(spec: Architecture, width: int) -> nn.Module:
    conv: nn.Module
    match spec.kind:
        case "gcn":
            conv = GCNConv(width, spec.hidden, add_self_loops=spec.self_loops)
        case "gat":
            conv = GATConv(
                width, spec.hidden // spec.heads, spec.heads, add_self_loops=spec.self_loops
            )
        case "gin":
            first, second = nn.Linear(width, spec.hidden), nn.Linear(spec.hidden, spec.hidden)
            conv = GINConv(nn.Sequential(first, _norm(spec), nn.ReLU(), second))
        case "sage":
            conv = SAGEConv(width, spec.hidden)
    return conv
