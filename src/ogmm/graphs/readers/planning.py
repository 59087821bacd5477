"""Deciding, from a whole file and what a model declares, how the file is to be encoded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from ogmm.graphs.classes import Classes, are_named
from ogmm.graphs.features import Features
from ogmm.graphs.readers import limits
from ogmm.graphs.readers.encoder import Encoder, encode_graph
from ogmm.graphs.readers.entries import Entry
from ogmm.graphs.readers.formats import Format, detect_format
from ogmm.graphs.readers.labels import index_labels, name_labels, own_classes
from ogmm.graphs.readers.layout import Layout, fit_layout, own_layout
from ogmm.graphs.readers.molecules import Featurizer, molecule_encoder
from ogmm.graphs.readers.numbering import Assumptions
from ogmm.graphs.readers.selection import Scan, selects_by_label
from ogmm.graphs.readers.source import Source
from ogmm.graphs.readers.survey import Survey, survey_graphs
from ogmm.graphs.readers.table import looks_like_smiles
from ogmm.runtime.errors import OGMMError


@dataclass(frozen=True)
class Opened:
    """A file whose format is known. If it is `held`, its entries are in memory."""

    source: Source
    format: Format
    scan: Scan
    held: bool

    @cached_property
    def training(self) -> Opened:
        """The file that sets the numbering: the vocabulary if there is one, else this."""
        source = self.source
        if source.vocabulary is None:
            return self
        file = open_source(Source(source.vocabulary), hold=False)
        if file.format.molecules != self.format.molecules:
            raise OGMMError(
                f"{source.vocabulary}: it cannot be the vocabulary of {source.path}, as only one "
                "of them holds molecules; give a training file of the same kind"
            )
        return file

    @cached_property
    def surveys(self) -> tuple[Survey, Survey]:
        """What its nodes and its edges have."""
        return survey_graphs(self.scan(), self.source.path)

    @cached_property
    def assumptions(self) -> Assumptions:
        """The orders that were taken on trust so far."""
        return Assumptions(self.training.source.path, vouched=self.training is not self)


def open_source(source: Source, *, hold: bool) -> Opened:
    """Find the file's format. With `hold`, parse it once and keep its entries."""
    source = replace(source, path=Path(source.path))
    kind = detect_format(source.path)
    if not hold:
        return Opened(source, kind, partial(kind.read, source), held=False)
    entries = list(kind.read(source))
    return Opened(source, kind, lambda: entries, held=True)


def plan_encoder(
    file: Opened,
    features: Features | None,
    edge_features: Features | None,
    featurizer: Featurizer | None,
) -> Encoder:
    """The encoder that gives a file's graphs these layouts, or else their own."""
    if file.format.molecules:
        return molecule_encoder(featurizer, features, edge_features, file.scan(), file.source.path)
    (own_nodes, own_edges), (nodes, edges) = file.surveys, file.training.surveys
    node_layout = _layout(file, features, own_nodes, nodes)
    edge_layout = None
    if edge_features is not None:
        edge_layout = _layout(file, edge_features, own_edges, edges)
    elif file.format.edge_values and (own_edges.types or own_edges.numbers):
        alike = (len(edges.types), edges.numbers) == (len(own_edges.types), own_edges.numbers)
        edge_layout = _layout(file, None, own_edges, edges if alike else own_edges)
    convert = partial(encode_graph, node_layout, edge_layout)
    return Encoder(convert, node_layout.features, edge_layout.features if edge_layout else None)


def plan_classes(
    file: Opened, selected: Sequence[Entry], classes: Classes, encoder: Encoder
) -> tuple[Classes, dict[str, int]]:
    """The class names of the result, and the index among them of each label in `selected`."""
    source = file.source
    by_name = bool(classes) and are_named(classes)
    # A threshold fixes the classes, and so does a model. Otherwise all rows have a say in them.
    settled = by_name or source.threshold is not None or selects_by_label(source)
    usable = partial(_is_usable, encoder)
    names = name_labels(selected if settled else file.scan(), source, usable)
    if by_name or not names:
        return classes, index_labels(selected, names, classes, source)
    order = file.training.format.class_order
    trained = names if file.training is file else _training_labels(file, usable)
    own = own_classes(trained, order, source)
    if classes:
        file.assumptions.assume(own, len(classes), order, "classes")
    return classes or tuple(own), index_labels(selected, names, own, source)


def _is_usable(encoder: Encoder, entry: Entry) -> bool:
    """Whether an entry is data. Only a text that does not look like SMILES has to be tried."""
    if not isinstance(entry.content, str) or looks_like_smiles(entry.content):
        return True
    return encoder.encode([entry])[0].graph is not None


def _training_labels(file: Opened, usable: Callable[[Entry], bool]) -> dict[str, str]:
    source, training = file.source, file.training
    options = replace(
        training.source, label=source.label, smiles=source.smiles, threshold=source.threshold
    )
    names = name_labels(training.format.read(options), options, usable)
    if not names:
        raise OGMMError(f"{options.path}: it has no labels; give the labelled training file")
    return names


def _layout(file: Opened, features: Features | None, survey: Survey, trained: Survey) -> Layout:
    kind = file.training.format
    if features is None and trained is survey:
        layout = own_layout(survey, kind.type_order, numbers_beside_types=kind.numbers_beside_types)
    else:
        features = features or _layout(file.training, None, trained, trained).features
        layout = fit_layout(features, survey, trained, kind.type_order, file.assumptions)
    if survey.broken_graph is not None and layout.uses_numbers:
        raise OGMMError(
            f"{survey.path}, graph {survey.broken_graph}: its {survey.item} features hold NaN or "
            "infinity; fill in those values or remove the graph"
        )
    width, what = layout.features.width, f"{survey.item} feature values"
    limits.check_limit(
        survey.most * width, limits.MAX_GRAPH_VALUES, f"{what} in a graph", survey.path
    )
    if file.held:
        limits.check_limit(survey.total * width, limits.MAX_SET_VALUES, what, survey.path)
    return layout
