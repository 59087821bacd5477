"""Bringing a user's graphs and labels into the terms of one model."""

import copy
from collections.abc import Sequence

import networkx as nx
import torch
from torch import Tensor
from torch_geometric.data import Data

from ogmm.graphs.batching import Graphs, as_sequence
from ogmm.graphs.classes import Classes, are_named
from ogmm.graphs.features import Features
from ogmm.graphs.graphset import GraphSet
from ogmm.graphs.vocabulary import column_map, translate
from ogmm.runtime.errors import OGMMError, listing, warn

UNLABELLED = -1


def conform(
    graphs: Graphs, features: Features, classes: Classes, edge_features: Features | None
) -> GraphSet:
    """`graphs` with their columns in the given layout.

    Graphs that know their vocabulary are re-encoded by name, and others are taken as they are.
    The result keeps the class names that its `y` refers to: read labels with `labels_of`.
    """
    items = [graphs] if isinstance(graphs, nx.Graph) else as_sequence(graphs)
    if items and isinstance(items[0], nx.Graph):
        from ogmm.graphs.readers import from_networkx

        return from_networkx(items, features, classes, edge_features)
    if not isinstance(items, GraphSet):
        return GraphSet(items, features, (), edge_features)
    recoded = _recode(items.graphs, "x", items.features, features)
    if items.edge_features and edge_features:
        recoded = _recode(recoded, "edge_attr", items.edge_features, edge_features)
    return GraphSet(recoded, features, items.classes, edge_features)


def labels_of(graphs: GraphSet, classes: Classes) -> Tensor:
    """Each graph's label as an index into `classes`, or `UNLABELLED`."""
    own = graphs.classes
    by_name = bool(own) and are_named(own) and are_named(classes)
    by_name &= bool(set(own) & set(classes)) or len(own) != len(classes)
    positions = tuple(map(str, range(len(classes))))
    if own and are_named(own) and not by_name:
        warn(f"the labels {listing(own)} are assumed to mean {listing(classes)}, in that order")
    elif not own and set(classes) == set(positions) and classes != positions:
        warn(f"y is read as a position in the model's classes ({listing(classes)}), not as a name")
    labels = []
    for number, graph in enumerate(graphs):
        label = label_of(graph, number)
        if by_name and 0 <= label < len(own):
            if own[label] not in classes:
                raise OGMMError(
                    f"graph {number} has the class {own[label]!r}, but the model knows only "
                    f"{listing(classes)}"
                )
            label = classes.index(own[label])
        if label >= len(classes):
            raise OGMMError(
                f"graph {number} has y = {label}, but the model has {len(classes)} classes; "
                "number them from 0"
            )
        labels.append(label)
    return torch.tensor(labels, dtype=torch.long)


def label_of(graph: Data, number: int) -> int:
    """The `y` of graph `number` as a class index, or `UNLABELLED` where it is missing or NaN."""
    if graph.y is None:
        return UNLABELLED
    try:
        y = torch.as_tensor(graph.y)
    except (TypeError, ValueError, RuntimeError) as error:
        raise OGMMError(f"graph {number} has y = {graph.y!r}; give a class index from 0") from error
    if y.numel() != 1:
        raise OGMMError(
            f"graph {number} has {y.numel()} values in y; give one class for each graph "
            "(multi-label and node-level tasks are not supported)"
        )
    value = y.item()
    if value != value:
        return UNLABELLED
    if value < 0 or value % 1:
        raise OGMMError(
            f"graph {number} has y = {value:g}; give a class index from 0 (regression is not "
            "supported)"
        )
    return int(value)


def labelled_part(graphs: GraphSet, classes: Classes) -> tuple[GraphSet, Tensor]:
    """The graphs that have a label, and their labels."""
    labels = labels_of(graphs, classes)
    known = labels != UNLABELLED
    if not known.any():
        raise OGMMError(
            f"none of the {len(graphs)} graphs has a label; set their y, or name a table's label "
            "column with label= or --label"
        )
    if not known.all():
        warn(f"{int((~known).sum())} of {len(graphs)} graphs have no label and are left out")
    return graphs[known.nonzero()[:, 0].tolist()], labels[known]


def _recode(graphs: Sequence[Data], key: str, old: Features, new: Features) -> Sequence[Data]:
    matrix = column_map(old, new)
    if matrix is None:
        return graphs
    recoded, used = [], torch.zeros(old.width, dtype=torch.bool)
    for graph in graphs:
        used |= graph[key].any(0)
        recoded.append(copy.copy(graph))
        recoded[-1][key] = translate(graph[key], matrix)
    lost = (used & ~matrix.any(1)).tolist()
    unknown = [
        name
        for block, span in old.spans()
        for name, is_lost in zip(block.names or (), lost[span], strict=False)
        if is_lost
    ]
    if unknown:
        warn(f"the model does not know the types {listing(unknown)}; they are encoded as zeros")
    return recoded
