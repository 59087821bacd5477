"""One pass over a file of graphs, to learn which types and numbers its nodes and edges have."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ogmm.graphs.readers.entries import Entry, RawGraph, Values


@dataclass
class Survey:
    """What the nodes, or the edges, of a whole file have.

    Attributes:
        path: The file.
        item: "node" or "edge", for messages.
        types: For each column of types, its names by first appearance.
        numbers: How many real numbers each item has.
        unread: The names of other attributes.
        total: The number of items.
        most: The most items in one graph.
        odd_graph: The first graph whose columns differ from those before it, if any.
        broken_graph: The first graph with a number that is not finite, if any.
    """

    path: Path
    item: str
    types: list[dict[str, None]] = field(default_factory=list)
    numbers: int = 0
    unread: dict[str, None] = field(default_factory=dict)
    total: int = 0
    most: int = 0
    odd_graph: int | None = None
    broken_graph: int | None = None

    def add(self, values: Values, number: int) -> None:
        """Count in the items of graph `number`."""
        if not len(values):
            return
        if not np.isfinite(values.numbers).all():
            self.broken_graph = self.broken_graph or number
        if not self.total:
            self.types, self.numbers = [{} for _ in values.types], values.numbers.shape[1]
        self.total += len(values)
        self.most = max(self.most, len(values))
        self.unread |= dict.fromkeys(values.unread)
        if (len(values.types), values.numbers.shape[1]) != (len(self.types), self.numbers):
            self.odd_graph = self.odd_graph or number
            return
        for seen, names in zip(self.types, values.types, strict=True):
            seen.update(dict.fromkeys(names))


def survey_graphs(entries: Iterable[Entry], path: Path) -> tuple[Survey, Survey]:
    """The surveys of the nodes and of the edges."""
    nodes, edges = Survey(path, "node"), Survey(path, "edge")
    for entry in entries:
        if isinstance(entry.content, RawGraph):
            nodes.add(entry.content.nodes, entry.number)
            edges.add(entry.content.edges, entry.number)
    return nodes, edges
