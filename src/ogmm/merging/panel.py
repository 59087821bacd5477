"""Experts brought to one feature layout and one list of classes."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from itertools import count

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from ogmm.experts.expert import Expert
from ogmm.experts.moments import Statistics
from ogmm.graphs.classes import Classes, are_named
from ogmm.graphs.features import Features
from ogmm.graphs.random import first_row
from ogmm.graphs.vocabulary import column_map, translate, unite
from ogmm.runtime.errors import OGMMError, listing, warn

IMPOSSIBLE = -1e4
"""The log-probability of a class that an expert does not know; finite, to keep gradients so."""


class Seat(nn.Module):
    """One expert, with the translation between its own terms and the panel's."""

    node_map: Tensor | None
    edge_map: Tensor | None
    class_map: Tensor

    def __init__(
        self, expert: Expert, features: Features, edge_features: Features | None, classes: Classes
    ) -> None:
        super().__init__()
        self.expert, self.edge_features = expert, edge_features
        self.statistics = Statistics(expert)
        own = expert.classes if are_named(expert.classes) else classes
        own_edges = expert.edge_features
        maps = {
            "node_map": column_map(features, expert.features),
            "edge_map": column_map(edge_features, own_edges)
            if edge_features and own_edges
            else None,
            "class_map": torch.tensor([[a == b for b in classes] for a in own]).float(),
        }
        for name, matrix in maps.items():
            self.register_buffer(
                name, None if matrix is None else matrix.to(expert.device), persistent=False
            )

    @property
    def knows(self) -> Tensor:
        """Which of the panel's classes the expert has an output for."""
        return self.class_map.sum(0) > 0

    def fits(self, features: Features) -> bool:
        """Whether the panel's `features` and classes translate to the expert's."""
        takes = self.node_map is not None or features.width == self.expert.features.width
        return takes and int(self.class_map.sum()) == len(self.expert.classes)

    def adapt(self, batch: Batch) -> Batch:
        """The panel's graphs in the expert's layout."""
        own = copy.copy(batch)
        own.x = translate(batch.x, self.node_map)
        own.edge_attr = self.expert.edge_features and translate(batch.edge_attr, self.edge_map)
        return own

    def lift(self, batch: Batch) -> Batch:
        """The expert's labelled graphs in the panel's layout and classes."""
        lifted = copy.copy(batch)
        if self.node_map is not None:
            lifted.x = batch.x @ _inverse(self.node_map).to(batch.x)
        if self.edge_map is not None:
            lifted.edge_attr = batch.edge_attr @ _inverse(self.edge_map).to(batch.x)
        elif self.edge_features and not self.expert.edge_features:
            lifted.edge_attr = first_row(self.edge_features).expand(batch.num_edges, -1)
        lifted.y = self.class_map.argmax(1).to(batch.y)[batch.y]
        return lifted

    def spread(self, log_probs: Tensor) -> Tensor:
        """The expert's log-probabilities in the panel's classes."""
        return torch.where(self.knows, log_probs.clamp(min=IMPOSSIBLE) @ self.class_map, IMPOSSIBLE)


class Panel(nn.Module):
    """Private copies of experts, with distinct names, aligned by the names of types and classes."""

    def __init__(
        self,
        experts: Sequence[Expert],
        features: Features,
        edge_features: Features | None,
        classes: Classes,
    ) -> None:
        super().__init__()
        self.features, self.edge_features, self.classes = features, edge_features, classes
        self.seats = [Seat(expert, features, edge_features, classes) for expert in experts]
        self.registered = nn.ModuleList(self.seats)

    @classmethod
    def of(cls, experts: Sequence[Expert]) -> Panel:
        """Align `experts`, or say why they cannot be merged."""
        for expert in experts:
            if not isinstance(expert, Expert):
                raise OGMMError(
                    f"cannot merge a {type(expert).__name__}; wrap a model in ogmm.Expert, open a "
                    "file with ogmm.load_expert, or pass a merge's .experts"
                )
        if not experts:
            raise OGMMError("there are no experts to merge")
        copies = [
            expert.clone(name)
            for expert, name in zip(experts, _distinct_names(experts), strict=True)
        ]
        with_edges = {e.name: e.edge_features for e in copies if e.edge_features}
        features = unite({expert.name: expert.features for expert in copies})
        edge_features = unite(with_edges, "edge features") if with_edges else None
        return cls(copies, features, edge_features, _unite_classes(copies))

    def __len__(self) -> int:
        return len(self.seats)

    @property
    def experts(self) -> list[Expert]:
        return [seat.expert for seat in self.seats]

    @property
    def knows(self) -> Tensor:
        """`[experts, classes]`: whether the expert has an output for the class."""
        return torch.stack([seat.knows for seat in self.seats])

    def reseated(self, experts: Sequence[Expert]) -> Panel:
        """A panel in the same terms, with other experts."""
        return Panel(experts, self.features, self.edge_features, self.classes)


def _inverse(matrix: Tensor) -> Tensor:
    """Undo a `column_map`. Of the types that share an `other` column, the first stands for all."""
    return (matrix * (matrix.cumsum(0) == 1)).T


def _distinct_names(experts: Sequence[Expert]) -> list[str]:
    given = {expert.name for expert in experts}
    names: list[str] = []
    for expert in experts:
        numbered = (f"{expert.name}-{number}" for number in count(2))
        free = (name for name in numbered if name not in given and name not in names)
        names.append(next(free) if expert.name in names else expert.name)
    return names


def _unite_classes(experts: Sequence[Expert]) -> Classes:
    named = [expert for expert in experts if are_named(expert.classes)]
    first = (named or experts)[0]
    classes, waiting = first.classes, named[1:]
    while waiting:
        linked = [expert for expert in waiting if set(expert.classes) & set(classes)]
        if not linked:
            raise OGMMError(
                f"experts {first.name!r} and {waiting[0].name!r} share no class "
                f"({listing(first.classes)} against {listing(waiting[0].classes)}); give equal "
                "classes equal names with classes="
            )
        classes = tuple(
            dict.fromkeys([*classes, *(c for expert in linked for c in expert.classes)])
        )
        waiting = [expert for expert in waiting if expert not in linked]
    if any(expert.classes != classes for expert in named) and all(map(str.isdecimal, classes)):
        classes = tuple(sorted(classes, key=int))  # so that a plain y means the same in any order
    unnamed = [expert for expert in experts if expert not in named]
    for expert in unnamed:
        if len(expert.classes) != len(classes):
            raise OGMMError(
                f"expert {expert.name!r} has {len(expert.classes)} unnamed classes, and the others "
                f"have {len(classes)}; name each expert's classes with classes="
            )
    if named and unnamed:
        warn(
            f"{listing(repr(expert.name) for expert in unnamed)}: no class names, so the outputs "
            f"are assumed to be in the order {listing(classes)}; give another with classes="
        )
    return classes
