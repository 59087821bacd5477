"""Turning entries into graphs, in this process or in a worker."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch_geometric.data import Data

from ogmm.graphs.features import Features
from ogmm.graphs.readers.entries import Entry, RawGraph, Row, UnusableError
from ogmm.graphs.readers.layout import Layout
from ogmm.runtime.errors import listing

Encoded = tuple[Data, str]
"""A graph with a remark on it, which is empty if there is nothing to say."""


@dataclass(frozen=True)
class Encoder:
    """Encodes the entries of one file for one model. It pickles if the featuriser does.

    Attributes:
        convert: Encodes the content of one entry, or raises `UnusableError`.
        features: The layout of the graphs' `x`.
        edge_features: The layout of their `edge_attr`, if they have it.
    """

    convert: Callable[[Any], Encoded]
    features: Features
    edge_features: Features | None = None

    def encode(self, entries: Iterable[Entry]) -> list[Row]:
        """One row for each entry, in order. The graphs have no `y`."""
        return [self._row(entry) for entry in entries]

    def _row(self, entry: Entry) -> Row:
        if entry.fault:
            return Row(entry.number, entry.id, None, entry.fault)
        try:
            return Row(entry.number, entry.id, *self.convert(entry.content))
        except UnusableError as error:
            return Row(entry.number, entry.id, None, str(error))


def encode_graph(nodes: Layout, edges: Layout | None, graph: RawGraph) -> Encoded:
    """Encode a graph from a file of graphs."""
    if not len(graph.nodes):
        raise UnusableError("the graph has no nodes")
    x, unknown_nodes = nodes.encode(graph.nodes)
    data = Data(x=x, edge_index=torch.from_numpy(graph.edge_index))
    unknown_edges: list[str] = []
    if edges is not None:
        data.edge_attr, unknown_edges = edges.encode(graph.edges)
    return data, remark(unknown_nodes, unknown_edges)


def remark(nodes: Sequence[str], edges: Sequence[str]) -> str:
    """The note on a graph with these unknown node types and edge types."""
    kinds = (("node", nodes), ("edge", edges))
    return "; ".join(f"unknown {item} type {listing(names)}" for item, names in kinds if names)
