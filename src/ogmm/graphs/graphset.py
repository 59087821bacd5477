"""A sequence of graphs that knows how it is encoded."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import overload

from torch_geometric.data import Data

from ogmm.graphs.classes import Classes
from ogmm.graphs.features import Features
from ogmm.runtime.errors import OGMMError


@dataclass(frozen=True, repr=False)
class GraphSet(Sequence[Data]):
    """Graphs with their vocabulary and class names, by which a model can re-encode them.

    A labelled graph has `y` of shape `[1]`, an index into `classes`; an unlabelled one has no `y`.
    Indexing by a slice or by a list of positions gives another `GraphSet`.
    """

    graphs: Sequence[Data]
    features: Features
    classes: Classes = ()
    edge_features: Features | None = None

    @staticmethod
    def join(parts: Sequence[GraphSet]) -> GraphSet:
        """Sets that share an encoding, as one."""
        return replace(parts[0], graphs=[graph for part in parts for graph in part])

    def without_labels(self) -> GraphSet:
        """The same graphs with no `y`."""
        blank = [copy.copy(graph) for graph in self.graphs]
        for graph in blank:
            graph.y = None
        return replace(self, graphs=blank)

    def __len__(self) -> int:
        return len(self.graphs)

    def __iter__(self) -> Iterator[Data]:
        return iter(self.graphs)

    @overload
    def __getitem__(self, index: int) -> Data: ...

    @overload
    def __getitem__(self, index: slice | Iterable[int]) -> GraphSet: ...

    def __getitem__(self, index: int | slice | Iterable[int]) -> Data | GraphSet:
        if isinstance(index, slice):
            return replace(self, graphs=self.graphs[index])
        if isinstance(index, Iterable) and getattr(index, "ndim", 1) > 0:
            return replace(self, graphs=[self.graphs[position] for position in index])
        return self.graphs[index]  # type: ignore[index]  # also a 0-dimensional tensor

    def __add__(self, other: Iterable[Data]) -> GraphSet:
        if isinstance(other, GraphSet) and replace(other, graphs=()) != replace(self, graphs=()):
            raise OGMMError(
                "these graphs are encoded differently; read both files with the same features= "
                "and classes="
            )
        return replace(self, graphs=[*self, *other])

    def __repr__(self) -> str:
        return f"GraphSet({len(self)} graphs, features={self.features}, classes={self.classes})"
