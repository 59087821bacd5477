"""Stock PyG layers rewritten on a padded adjacency matrix, to which they give a gradient.

On a matrix of zeros and ones each function equals its layer, using the layer's own weights.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu
from torch_geometric.data import Batch
from torch_geometric.nn import GATConv, GCNConv, GINConv, GraphConv, SAGEConv

GRAPHS_AT_ONCE = 64
"""Few enough for the attention matrices to stay in the processor's cache."""


@dataclass(frozen=True)
class Padded:
    """A symmetric `adjacency` `[G, n, n]`, and each node's `slot` among its `G * n` rows."""

    adjacency: Tensor
    slot: Tensor

    @classmethod
    def of(cls, batch: Batch, pairs: Tensor, weights: Tensor) -> Self:
        count, n = batch.num_graphs, int(batch.ptr.diff().max())
        local = torch.arange(batch.num_nodes, device=pairs.device) - batch.ptr[batch.batch]
        slot = batch.batch * n + local
        cells = slot.index_select(0, pairs[0]) * n + local.index_select(0, pairs[1])
        upper = weights.new_zeros(count * n * n).scatter(0, cells, weights).view(count, n, n)
        return cls(upper + upper.mT, slot)

    def pad(self, rows: Tensor) -> Tensor:
        """`[nodes, ...]` to `[G, n, ...]`."""
        shape = self.adjacency.shape[:2]
        padded = rows.new_zeros(shape.numel(), *rows.shape[1:]).index_copy(0, self.slot, rows)
        return padded.view(*shape, *rows.shape[1:])

    def unpad(self, padded: Tensor) -> Tensor:
        """The inverse of `pad`."""
        return padded.flatten(0, 1).index_select(0, self.slot)

    def with_loops(self, loops: bool) -> Tensor:
        eye = torch.eye(self.adjacency.size(1), device=self.slot.device)
        return self.adjacency + eye if loops else self.adjacency

    def aggregate(self, x: Tensor, how: str) -> Tensor:
        total = self.adjacency @ self.pad(x)
        if how == "mean":
            total = total / self.adjacency.sum(2, keepdim=True).clamp(min=1)
        return self.unpad(total)


def _gcn(layer: GCNConv, x: Tensor, graphs: Padded) -> Tensor:
    adjacency = graphs.with_loops(layer.add_self_loops)
    scale = adjacency.sum(2, keepdim=True).clamp(min=1).rsqrt() if layer.normalize else 1.0
    return _biased(layer, graphs.unpad(scale * (adjacency @ (scale * graphs.pad(layer.lin(x))))))


def _gat(layer: GATConv, x: Tensor, graphs: Padded) -> Tensor:
    adjacency = graphs.with_loops(layer.add_self_loops)[:, None]
    values = graphs.pad(layer.lin(x).unflatten(1, (layer.heads, -1))).transpose(1, 2).contiguous()
    parts = zip(values.split(GRAPHS_AT_ONCE), adjacency.split(GRAPHS_AT_ONCE), strict=True)
    heads = graphs.unpad(torch.cat([_attend(layer, *part).transpose(1, 2) for part in parts]))
    return _biased(layer, heads.flatten(1) if layer.concat else heads.mean(1))


def _attend(layer: GATConv, values: Tensor, adjacency: Tensor) -> Tensor:
    """Each node's attention-weighted mean of its neighbours' `values` `[G, heads, n, width]`."""
    source, target = (values @ torch.stack([layer.att_src[0], layer.att_dst[0]], 2)).unbind(3)
    scores = leaky_relu(
        target[..., None] + source[..., None, :], layer.negative_slope, inplace=True
    )
    best = (scores.detach() - 1e30 * (1 - adjacency.detach())).amax(3, keepdim=True)
    # Capping an absent pair at the best present one bounds its gradient as a real flip is bounded.
    attention = (scores - best).clamp(max=0).exp_() * adjacency
    return attention @ values / attention.sum(3, keepdim=True).clamp(min=1)


def _gin(layer: GINConv, x: Tensor, graphs: Padded) -> Any:
    return layer.nn(graphs.aggregate(x, layer.aggr) + (1 + layer.eps) * x)


def _sage(layer: SAGEConv, x: Tensor, graphs: Padded) -> Any:
    return layer.lin_l(graphs.aggregate(x, layer.aggr)) + layer.lin_r(x)


def _graph_conv(layer: GraphConv, x: Tensor, graphs: Padded) -> Any:
    return layer.lin_rel(graphs.aggregate(x, layer.aggr)) + layer.lin_root(x)


def _biased(layer: Any, out: Tensor) -> Tensor:
    return out if layer.bias is None else out + layer.bias


DENSE_LAYERS: dict[type, Callable[[Any, Tensor, Padded], Tensor]] = {
    GCNConv: _gcn,
    GATConv: _gat,
    GINConv: _gin,
    SAGEConv: _sage,
    GraphConv: _graph_conv,
}
"""Options that these ignore, such as `aggr="max"`, show up when the result is checked."""
