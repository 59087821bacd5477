"""The default featuriser: each atom is its element, one-hot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch_geometric.data import Data

from ogmm.graphs.features import OTHER, Features
from ogmm.graphs.readers.chem import heavy_atoms, parse_molecule, rdkit
from ogmm.graphs.readers.encoder import Encoded, Encoder, remark
from ogmm.graphs.readers.entries import Molecule, Values, no_numbers
from ogmm.graphs.readers.layout import Layout
from ogmm.runtime.errors import OGMMError

NAME = "elements"
ELEMENTS = ("C", "N", "O", "S", "F", "Cl", "Br", "I", "P", "B", "Si", "Se", "Na", "K", OTHER)
BOND_TYPES = ("single", "double", "triple", "aromatic")

_MOST_ATOMS_DENSE = 200


@dataclass(frozen=True)
class _Elements:
    """The featuriser for one vocabulary.

    Attributes:
        atoms: The layout of `x`.
        bonds: The layout of `edge_attr`, if the model takes it.
        hydrogens: Whether hydrogens are nodes.
    """

    atoms: Layout
    bonds: Layout | None
    hydrogens: bool

    def __call__(self, molecule: Molecule) -> Encoded:
        skeleton = self.bonds is None and not self.hydrogens
        mol, smiles = parse_molecule(molecule, skeleton=skeleton)
        mol = rdkit().Chem.AddHs(mol) if self.hydrogens else heavy_atoms(mol)
        symbols = [atom.GetSymbol() for atom in map(mol.GetAtomWithIdx, range(mol.GetNumAtoms()))]
        x, unknown_atoms = self.atoms.encode(Values(no_numbers(len(symbols)), (symbols,)))
        edge_index = _edge_index(mol)
        graph = Data(x=x, edge_index=torch.from_numpy(edge_index), smiles=smiles)
        unknown_bonds: list[str] = []
        if self.bonds is not None:
            bonds = (mol.GetBondBetweenAtoms(*pair) for pair in edge_index.T.tolist())
            kinds = [bond.GetBondType().name.lower() for bond in bonds]
            graph.edge_attr, unknown_bonds = self.bonds.encode(
                Values(no_numbers(len(kinds)), (kinds,))
            )
        return graph, remark(unknown_atoms, unknown_bonds)


def elements_encoder(
    features: Features | None, edge_features: Features | None, path: Path
) -> Encoder:
    """The encoder that follows a model's element names, or ours if there is no model."""
    features = features or Features.one_hot(ELEMENTS)
    atoms = _codes(features, str.capitalize)
    if 2 * len(atoms.keys() & _symbols()) < max(len(atoms), 1):
        raise OGMMError(
            f"{path}: it holds molecules, but the model's features ({features}) name no elements "
            'and no featuriser; declare them as in Features.one_hot(["C", "N", "O"]), or pass the '
            "featuriser that it was trained with as featurizer= or --featurizer"
        )
    bonds = None
    if edge_features is not None:
        kinds = _codes(edge_features, str.lower)
        if kinds.keys().isdisjoint(BOND_TYPES):
            raise OGMMError(
                f"{path}: the model's edge features ({edge_features}) name no bond types; declare "
                f"them as one-hot over {', '.join(BOND_TYPES)}, or pass the model's featuriser"
            )
        bonds = Layout(edge_features, (kinds,))
    convert = _Elements(Layout(features, (atoms,)), bonds, hydrogens="H" in atoms)
    return Encoder(convert, features.model_copy(update={"featurizer": NAME}), edge_features)


def _codes(features: Features, spell: Callable[[str], str]) -> Mapping[str, int]:
    """The columns of a layout that is one named one-hot block; none for any other."""
    names = features.blocks[0].names if len(features.blocks) == 1 else None
    return {OTHER if n.lower() == OTHER else spell(n): i for i, n in enumerate(names or ())}


@cache
def _symbols() -> frozenset[str]:
    return frozenset(map(rdkit().Chem.GetPeriodicTable().GetElementSymbol, range(1, 119)))


def _edge_index(mol: Any) -> NDArray[np.int64]:
    """Each bond both ways, sorted. A call into RDKit is dear, so small molecules get just one."""
    if mol.GetNumAtoms() <= _MOST_ATOMS_DENSE:
        adjacency = rdkit().Chem.GetAdjacencyMatrix(mol)
        return np.array((adjacency + adjacency.T).nonzero(), np.int64)
    pairs = [(atom.GetIdx(), n.GetIdx()) for atom in mol.GetAtoms() for n in atom.GetNeighbors()]
    return np.array(sorted(pairs), np.int64).reshape(-1, 2).T.copy()
