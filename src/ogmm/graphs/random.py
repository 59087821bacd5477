"""Made-up graphs and rows that are valid for a feature layout."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot
from torch_geometric.data import Batch

from ogmm.graphs.batching import assemble
from ogmm.graphs.features import Features
from ogmm.runtime.seeding import seeded


def random_rows(features: Features, count: int) -> Tensor:
    """`count` feature rows with uniform types and standard normal numbers."""
    parts = []
    for block in features.blocks:
        if block.kind == "continuous":
            parts.append(torch.randn(count, block.size))
        else:
            types = torch.randint(block.size, (count,))
            parts.append(one_hot(types, block.size) if block.kind == "one_hot" else types[:, None])
    return torch.cat([part.to(features.dtype) for part in parts], 1)


def first_row(features: Features) -> Tensor:
    """The row `[1, width]` that has the first of each type, and zero for each number."""
    row = torch.zeros(1, features.width, dtype=features.dtype)
    row[0, [span.start for block, span in features.spans() if block.kind == "one_hot"]] = 1
    return row


def probe_batch(
    features: Features,
    edge_features: Features | None,
    sizes: tuple[int, ...] = (9, 4, 13, 6, 8, 11, 10),
) -> Batch:
    """A fixed batch of random trees with one ring each.

    By default its graph, node and edge counts differ from each other and from usual layer widths,
    so that the number of a tensor's rows tells what they stand for.
    """
    with seeded(0):
        pairs, start = [], 0
        for size in sizes:
            parents = [0, *(int(torch.randint(node, ())) for node in range(2, size))]
            pairs += [(start + parent, start + node) for node, parent in enumerate(parents, 1)]
            pairs.append((start + (parents[-1] == 0), start + size - 1))
            start += size
        one_way = torch.tensor(sorted(set(pairs))).T
        x = random_rows(features, start)
        edge_attr = (
            random_rows(edge_features, one_way.size(1)).repeat(2, 1) if edge_features else None
        )
    return assemble(x, torch.cat([one_way, one_way.flip(0)], 1), torch.tensor(sizes), edge_attr)
