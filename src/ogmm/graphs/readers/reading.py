"""Reading a file whole or as a stream. Both plan an encoder, select entries and encode them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import networkx as nx
import torch

from ogmm.graphs.classes import as_classes
from ogmm.graphs.features import Features
from ogmm.graphs.graphset import GraphSet
from ogmm.graphs.readers.encoder import Encoder
from ogmm.graphs.readers.entries import Entry, Row
from ogmm.graphs.readers.formats import JSON
from ogmm.graphs.readers.molecules import Featurizer
from ogmm.graphs.readers.nodelink import read_networkx
from ogmm.graphs.readers.planning import Opened, open_source, plan_classes, plan_encoder
from ogmm.graphs.readers.selection import select
from ogmm.graphs.readers.source import Source
from ogmm.runtime.errors import OGMMError, listing, warn


def read_graphs(
    path: str | PathLike[str],
    label: str | None = None,
    features: Features | None = None,
    classes: Iterable[object] | None = None,
    featurizer: Featurizer | None = None,
    *,
    edge_features: Features | None = None,
    smiles: str | None = None,
    id_column: str | None = None,
    threshold: float | None = None,
    where: Mapping[str, object] | None = None,
    split: str | None = None,
    domain: str | None = None,
    vocabulary: str | PathLike[str] | None = None,
) -> GraphSet:
    """Read a SMILES table, an SDF, a TU data set, GIN text or node-link JSON as PyG graphs.

    Give a model's `features` and `classes` to have the graphs encoded as that model expects.
    Molecules that do not parse are skipped, with a warning that gives their rows.

    Args:
        path: The file, which may be compressed, or the folder of a TU data set.
        label: The column of labels. By default the one called label, class, y or target, if any.
        features: The layout to give `x`. By default the file's own.
        classes: The class names that `y` indexes. By default the file's own.
        featurizer: For molecules: "elements" (the default), "pyg", "ogb", or a function from
            SMILES to `Data`.
        edge_features: The layout to give `edge_attr`.
        smiles: The column of SMILES, where it cannot be found by itself.
        id_column: The column that names each row.
        threshold: Makes numeric labels two classes: "1" from this value up, else "0".
        where: Keeps the rows whose column has the value, or one of the values, for every column.
        split: How to cut the whole file into domains: "density" or "edges-per-node".
        domain: The domain to keep: "A", "B" or "T".
        vocabulary: The training file, whose numbering is used where the model stores no names.

    Returns:
        The graphs in the file's order, with their layout and class names.
    """
    source = Source(
        Path(path),
        label=label,
        smiles=smiles,
        id_column=id_column,
        threshold=threshold,
        where=where,
        split=split,
        domain=domain,
        vocabulary=None if vocabulary is None else Path(vocabulary),
    )
    return read_source(source, features, classes, featurizer, edge_features)


def read_source(
    source: Source,
    features: Features | None = None,
    classes: Iterable[object] | None = None,
    featurizer: Featurizer | None = None,
    edge_features: Features | None = None,
) -> GraphSet:
    """`read_graphs` for a `Source`."""
    file = open_source(source, hold=True)
    return _collect(file, features, classes, featurizer, edge_features, may_skip=True)


def from_networkx(
    graphs: Iterable[Any],
    features: Features | None = None,
    classes: Iterable[object] | None = None,
    edge_features: Features | None = None,
) -> GraphSet:
    """One PyG graph for each NetworkX graph, read as node-link JSON is. None is ever skipped."""
    source = Source(Path("the NetworkX graphs"))
    entries = list(read_networkx([graphs] if isinstance(graphs, nx.Graph) else graphs, source))
    file = Opened(source, JSON, lambda: entries, held=True)
    return _collect(file, features, classes, None, edge_features, may_skip=False)


def stream(
    source: Source,
    features: Features | None,
    edge_features: Features | None = None,
    featurizer: Featurizer | None = None,
) -> tuple[Encoder, Iterator[Entry]]:
    """The raw entries of a file, one at a time, and the encoder that makes graphs of them.

    Labels are not looked at. A mistake in the header or the options is raised by this call;
    damage further down a file of molecules is raised when the iterator reaches it.
    """
    file = open_source(source, hold=False)
    entries = select(file.scan, source)
    first = next(entries)
    encoder = plan_encoder(file, features, edge_features, featurizer)
    file.assumptions.report()
    return encoder, chain([first], entries)


def _collect(
    file: Opened,
    features: Features | None,
    classes: Iterable[object] | None,
    featurizer: Featurizer | None,
    edge_features: Features | None,
    *,
    may_skip: bool,
) -> GraphSet:
    path = file.source.path
    entries = list(select(file.scan, file.source))
    encoder = plan_encoder(file, features, edge_features, featurizer)
    given = () if classes is None else as_classes(classes)
    names, indices = plan_classes(file, entries, given, encoder)
    file.assumptions.report()
    rows = encoder.encode(entries)
    graphs = []
    for entry, row in zip(entries, rows, strict=True):
        if row.graph is not None:
            if entry.label in indices:
                row.graph.y = torch.tensor([indices[entry.label]])
            graphs.append(row.graph)
    skipped = [row for row in rows if row.graph is None]
    if skipped and not (graphs and may_skip):
        raise OGMMError(f"{path}: cannot use {_describe(skipped)}; check the data and the options")
    if skipped:
        warn(f"{path}: skipped {len(skipped):,} of {len(rows):,}: {_describe(skipped)}")
    if noted := [row for row in rows if row.graph is not None and row.note]:
        warn(
            f"{path}: {_describe(noted, most=3)}; a type outside the vocabulary takes its "
            "'other' column, or all zeros if it has none"
        )
    result = GraphSet(graphs, encoder.features, names, encoder.edge_features)
    if file.format.molecules and not callable(featurizer):
        return result
    return _with_inferred_layouts(result, features, edge_features)


def _with_inferred_layouts(
    graphs: GraphSet, features: Features | None, edge_features: Features | None
) -> GraphSet:
    """Describe ready-made matrices by the values that they hold, where no model described them."""
    if features is None and _is_nameless(graphs.features):
        named = {"featurizer": graphs.features.featurizer}
        graphs = replace(graphs, features=Features.infer(list(graphs)).model_copy(update=named))
    if edge_features is None and graphs.edge_features and _is_nameless(graphs.edge_features):
        graphs = replace(graphs, edge_features=Features.infer(list(graphs), edges=True))
    return graphs


def _is_nameless(features: Features) -> bool:
    return all(block.names is None for block in features.blocks)


def _describe(rows: Sequence[Row], most: int = 20) -> str:
    """The rows under each note: `rows 3, 7 (the SMILES does not parse), row 9 (...)`."""
    numbers: dict[str, list[int]] = {}
    for row in rows:
        numbers.setdefault(row.note, []).append(row.number)
    groups = (
        f"{'rows' if len(group) > 1 else 'row'} {listing(group, most)} ({note})"
        for note, group in numbers.items()
    )
    return listing(groups, most=5)
