"""Small undirected graphs held as type numbers, so that every edit leaves their features valid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Batch

from ogmm.graphs.batching import assemble
from ogmm.graphs.features import Features

Rows = NDArray[np.float32]
"""One column for each one-hot or categorical block, holding its type, then the continuous ones."""

Pairs = NDArray[np.int64]


@dataclass(frozen=True)
class Sketch:
    """A connected graph: `nodes` `[n, columns]`, and `pairs` `[m, 2]` with their `edges` rows.

    Each pair is sorted and occurs once. The first `n - 1` pairs are a spanning tree, in which
    pair `i` joins node `i + 1` to an earlier node.
    """

    nodes: Rows
    pairs: Pairs
    edges: Rows


class Codec:
    """Turns the compact `Rows` of sketches into the matrices that a model takes."""

    def __init__(self, features: Features | None) -> None:
        self.features = features
        spans = list(features.spans()) if features else []
        self.typed = [(block, span) for block, span in spans if block.kind != "continuous"]
        self.sizes = [block.size for block, _ in self.typed]
        self.continuous = [
            column
            for block, span in spans
            if block.kind == "continuous"
            for column in range(span.start, span.stop)
        ]

    def random(self, rng: np.random.Generator, count: int) -> Rows:
        """Rows in which a few random types dominate, as some do in most real data."""
        types = [
            rng.choice(size, count, p=rng.dirichlet(np.full(size, 2 / size))) for size in self.sizes
        ]
        numbers = rng.standard_normal((count, len(self.continuous)))
        return np.column_stack([*types, numbers]).astype(np.float32)

    def decode(self, rows: Rows) -> Tensor | None:
        if self.features is None:
            return None
        matrix = np.zeros((len(rows), self.features.width), np.float32)
        for column, (block, span) in enumerate(self.typed):
            if block.kind == "one_hot":
                matrix[np.arange(len(rows)), span.start + rows[:, column].astype(int)] = 1
            else:
                matrix[:, span.start] = rows[:, column]
        matrix[:, self.continuous] = rows[:, len(self.typed) :]
        return torch.from_numpy(matrix).to(self.features.dtype)


def to_batch(sketches: Sequence[Sketch], node_codec: Codec, edge_codec: Codec) -> Batch:
    """The sketches as one batch, with each edge in both directions."""
    sizes = np.array([len(sketch.nodes) for sketch in sketches])
    offsets = np.repeat(sizes.cumsum() - sizes, [len(sketch.pairs) for sketch in sketches])
    one_way = np.concatenate([sketch.pairs for sketch in sketches]).T + offsets
    edge_index = torch.from_numpy(np.ascontiguousarray(np.hstack([one_way, one_way[::-1]])))
    x = node_codec.decode(np.concatenate([sketch.nodes for sketch in sketches]))
    assert x is not None
    edge_attr = edge_codec.decode(np.concatenate([sketch.edges for sketch in sketches] * 2))
    return assemble(x, edge_index, torch.from_numpy(sizes), edge_attr)
