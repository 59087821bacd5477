"""The user's own featuriser, with a check on all that it returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.data import Data

from ogmm.graphs.features import MAX_WIDTH, Features
from ogmm.graphs.readers.chem import check_smiles, parse_molecule
from ogmm.graphs.readers.encoder import Encoded, Encoder
from ogmm.graphs.readers.entries import Entry, MolBlock, Molecule, RawGraph, UnusableError
from ogmm.graphs.readers.layout import as_features
from ogmm.runtime.errors import OGMMError, brief

Function = Callable[[str], Data]

_MOLECULES_TRIED = 1000


@dataclass(frozen=True)
class _Checked:
    """Calls the function and keeps `x`, `edge_index` and `edge_attr`, alike for every graph."""

    function: Function
    features: Features
    edge_features: Features | None

    def __call__(self, molecule: Molecule) -> Encoded:
        graph = _call(self.function, molecule)
        graph.x = as_features(graph.x, self.features)
        if self.edge_features is None:
            del graph.edge_attr
        elif not graph.num_edges:
            graph.edge_attr = torch.empty(0, self.edge_features.width).to(self.edge_features.dtype)
        elif graph.edge_attr is None:
            raise UnusableError("the featuriser gave no edge_attr")
        else:
            graph.edge_attr = as_features(graph.edge_attr, self.edge_features)
        return graph, ""


def custom_encoder(
    function: Function,
    features: Features | None,
    edge_features: Features | None,
    entries: Iterable[Entry],
    path: Path,
) -> Encoder:
    """The encoder for a user's function, which is tried at once on the first of `entries`.

    A layout that is not given is only as wide as that first graph's, and takes any value.
    """
    named = function if hasattr(function, "__qualname__") else type(function)
    name = f"{named.__module__}:{named.__qualname__}"
    try:
        graph = _first_graph(function, entries)
        features = features or _open_layout(graph.x)
        if edge_features is None and graph.edge_attr is not None:
            edge_features = _open_layout(graph.edge_attr)
        for matrix, layout in ((graph.x, features), (graph.edge_attr, edge_features)):
            width = 0 if matrix is None else matrix.size(1)
            if layout is not None and width != layout.width and graph.num_edges:
                raise UnusableError(f"it gives {width} columns where the model takes {layout}")
    except UnusableError as error:
        raise OGMMError(
            f"{path}: cannot use the featuriser {name}: {error}; it must take a SMILES string "
            "and return the Data that the model was trained on"
        ) from error
    convert = _Checked(function, features, edge_features)
    return Encoder(convert, features.model_copy(update={"featurizer": name}), edge_features)


def _first_graph(function: Function, entries: Iterable[Entry]) -> Data:
    """The first graph with an edge, or failing that any graph."""
    graph, failure = None, None
    for entry in islice(entries, _MOLECULES_TRIED):
        assert not isinstance(entry.content, RawGraph)
        try:
            graph = _call(function, entry.content)
        except UnusableError as error:
            failure = failure or error
        if graph is not None and graph.num_edges:
            break
    if graph is None:
        raise failure or UnusableError("there is no molecule to try it on")
    return graph


def _open_layout(matrix: Tensor) -> Features:
    if matrix.is_floating_point():
        return Features.continuous(matrix.size(1))
    return Features.categorical([MAX_WIDTH] * matrix.size(1))


def _call(function: Function, molecule: Molecule) -> Data:
    smiles = parse_molecule(molecule)[1] if isinstance(molecule, MolBlock) else molecule
    check_smiles(smiles)
    try:
        made = function(smiles)
    except Exception as error:  # the user's code, on a text that may be no molecule
        raise UnusableError(
            f"the featuriser raised {type(error).__name__}: {brief(error)}"
        ) from error
    if not isinstance(made, Data):
        raise UnusableError(f"the featuriser returned {type(made).__name__}, not Data")
    x, edge_index, edge_attr = (made.get(key) for key in ("x", "edge_index", "edge_attr"))
    if not isinstance(x, Tensor) or not isinstance(edge_index, Tensor) or not x.numel():
        raise UnusableError("the featuriser gave no atoms, or no x and edge_index tensors")
    x = _as_matrix(x)
    edge_index = edge_index.long() if edge_index.numel() else torch.empty(2, 0, dtype=torch.long)
    if edge_index.shape[:-1] != (2,) or ((edge_index < 0) | (edge_index >= len(x))).any():
        raise UnusableError("the featuriser's edge_index is out of range, or not [2, edges]")
    graph = Data(x=x, edge_index=edge_index, smiles=smiles)
    if isinstance(edge_attr, Tensor) and edge_attr.numel():
        graph.edge_attr = _as_matrix(edge_attr)
        if len(graph.edge_attr) != graph.num_edges:
            raise UnusableError("the featuriser's edge_attr does not have a row for each edge")
    return graph


def _as_matrix(values: Tensor) -> Tensor:
    values = torch.atleast_1d(values.detach().cpu())
    values = values.float() if values.is_floating_point() else values.long()
    return values.reshape(len(values), -1)
