"""Reading a data file in the terms of a model."""

from dataclasses import replace
from typing import Protocol

from ogmm.experts.record import import_object
from ogmm.graphs.classes import Classes
from ogmm.graphs.features import Features
from ogmm.graphs.graphset import GraphSet
from ogmm.graphs.readers import FEATURIZERS, Featurizer, Source, read_source


class Terms(Protocol):
    """What a classifier, or a panel of experts, takes and gives."""

    features: Features
    edge_features: Features | None
    classes: Classes


def find_featurizer(name: str | None, allow_import: bool) -> Featurizer | None:
    """A built-in featuriser's name as it is, and any other as the function that it names."""
    return name if name is None or name in FEATURIZERS else import_object(name, allow_import)


def featurizer_for(terms: Terms, name: str | None, allow_import: bool) -> Featurizer | None:
    """The named featuriser, or else the model's own if it may be imported."""
    stored = terms.features.featurizer if allow_import else None
    return find_featurizer(name or stored, allow_import)


def read_for(
    terms: Terms, source: Source, featurizer: str | None, allow_import: bool, *, labels: bool = True
) -> GraphSet:
    """The graphs of `source`, encoded as the model's training data was."""
    function = featurizer_for(terms, featurizer, allow_import)
    if labels:
        return read_source(source, terms.features, terms.classes, function, terms.edge_features)
    unlabelled = replace(source, label=None, threshold=None)
    return read_source(unlabelled, terms.features, None, function, terms.edge_features)
