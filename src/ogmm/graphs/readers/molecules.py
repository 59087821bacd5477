"""Choosing how molecules become graphs."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from torch_geometric.data import Data

from ogmm.graphs.features import Features
from ogmm.graphs.readers import elements
from ogmm.graphs.readers.categorical import OGB, PYG, Categorical
from ogmm.graphs.readers.chem import rdkit
from ogmm.graphs.readers.custom import custom_encoder
from ogmm.graphs.readers.encoder import Encoded, Encoder
from ogmm.graphs.readers.entries import Entry, Molecule
from ogmm.graphs.readers.layout import as_features
from ogmm.runtime.errors import OGMMError, choose

Featurizer = str | Callable[[str], Data]
"""The name of a built-in featuriser, or a function from SMILES to `Data`."""


def _categorical_encoder(
    name: str,
    featurizer: Categorical,
    features: Features | None,
    edge_features: Features | None,
    path: Path,
) -> Encoder:
    made = (featurizer.features, featurizer.edge_features)
    for wanted, layout in zip((features, edge_features), made, strict=True):
        if wanted is not None and (
            wanted.width != layout.width or any(b.kind == "one_hot" for b in wanted.blocks)
        ):
            raise OGMMError(
                f"{path}: the {name!r} featuriser gives {layout.width} integer columns, but the "
                f"model takes {wanted}; pass the featuriser that it was trained with"
            )
    features, edge_features = features or made[0], edge_features or made[1]
    fits = (features.blocks, edge_features.blocks) == (made[0].blocks, made[1].blocks)
    convert = featurizer if fits else partial(_narrowed, featurizer, features, edge_features)
    return Encoder(convert, features.model_copy(update={"featurizer": name}), edge_features)


def _narrowed(
    featurizer: Categorical, features: Features, edge_features: Features, molecule: Molecule
) -> Encoded:
    """Featurise for a model that has fewer categories, or takes the integers as floats."""
    graph, note = featurizer(molecule)
    graph.x = as_features(graph.x, features)
    graph.edge_attr = as_features(graph.edge_attr, edge_features)
    return graph, note


FEATURIZERS: dict[str, Callable[[Features | None, Features | None, Path], Encoder]] = {
    elements.NAME: elements.elements_encoder,
    "pyg": partial(_categorical_encoder, "pyg", PYG),
    "ogb": partial(_categorical_encoder, "ogb", OGB),
}


def molecule_encoder(
    featurizer: Featurizer | None,
    features: Features | None,
    edge_features: Features | None,
    entries: Iterable[Entry],
    path: Path,
) -> Encoder:
    """The encoder for the featuriser that is passed, or else the one that `features` records."""
    recorded = features.featurizer if features else None
    if recorded in FEATURIZERS and featurizer not in (None, recorded):
        raise OGMMError(
            f"{path}: the model was trained with the {recorded!r} featuriser; pass no other"
        )
    if callable(featurizer):
        return custom_encoder(featurizer, features, edge_features, entries, path)
    if recorded is not None and recorded not in FEATURIZERS:
        raise OGMMError(
            f"{path}: the model reads molecules through its owner's function {recorded}, which is "
            "never imported unasked; pass it as featurizer= (--allow-import on the command line)"
        )
    build = choose(FEATURIZERS, featurizer or recorded or elements.NAME, "featuriser")
    rdkit()  # a missing extra is reported now, not by a worker
    return build(features, edge_features, path)
