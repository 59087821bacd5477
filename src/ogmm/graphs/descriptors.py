"""A few numbers that describe a graph: its size, its degrees and its mix of features."""

import torch
from torch import Tensor
from torch_geometric.data import Batch

from ogmm.graphs.batching import sum_by_graph
from ogmm.graphs.features import Features

_DEGREES = {"0-1": (0, 1), "2": (2, 2), "3": (3, 3), "4": (4, 4), "5-8": (5, 8), "9+": (9, 2**31)}
STRUCTURE = ("log nodes", "log(1 + mean degree)", *(f"share of degree {key}" for key in _DEGREES))


def expand_types(x: Tensor, features: Features) -> Tensor:
    """`x` as floats, with each categorical column made one-hot."""
    parts = [
        x[:, span] == torch.arange(block.size, device=x.device)
        if block.kind == "categorical"
        else x[:, span]
        for block, span in features.spans()
    ]
    return parts[0].float() if len(parts) == 1 else torch.cat([part.float() for part in parts], 1)


def describe(batch: Batch, features: Features) -> Tensor:
    """Each graph's `STRUCTURE`, then its mean of each column of `expand_types`."""
    x, targets = expand_types(batch.x, features), batch.edge_index[1]
    degree = torch.zeros_like(x[:, 0]).scatter_add(0, targets, torch.ones_like(targets).float())
    bins = [((degree >= low) & (degree <= high)).float() for low, high in _DEGREES.values()]
    rows = torch.cat([torch.stack([torch.ones_like(degree), degree, *bins], 1), x], 1)
    sums = sum_by_graph(rows, batch.batch, batch)
    nodes = sums[:, :1]
    return torch.cat([nodes.log(), (sums[:, 1:2] / nodes).log1p(), sums[:, 2:] / nodes], 1)


def descriptor_names(features: Features) -> list[str]:
    """What each column of `describe` is."""
    names = list(STRUCTURE)
    for number, block in enumerate(features.blocks):
        what = "mean of column" if block.kind == "continuous" else "share of type"
        where = f" in block {number}" if len(features.blocks) > 1 else ""
        names += [f"{what} {name}{where}" for name in block.names or range(block.size)]
    return names
