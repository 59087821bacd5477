"""The featurisers that describe atoms and bonds by integers, for models with embedding layers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch_geometric.data import Data
from torch_geometric.utils.smiles import e_map, x_map

from ogmm.graphs.features import Features
from ogmm.graphs.readers.chem import parse_molecule
from ogmm.graphs.readers.encoder import Encoded
from ogmm.graphs.readers.entries import Molecule, UnusableError

_ANY = "misc"
"""The category for every value that a column does not list."""

_PROPERTIES: dict[str, Callable[[Any], object]] = {
    "atomic_num": lambda atom: atom.GetAtomicNum(),
    "chirality": lambda atom: atom.GetChiralTag().name,
    "degree": lambda atom: atom.GetTotalDegree(),
    "formal_charge": lambda atom: atom.GetFormalCharge(),
    "num_hs": lambda atom: atom.GetTotalNumHs(),
    "num_radical_electrons": lambda atom: atom.GetNumRadicalElectrons(),
    "hybridization": lambda atom: atom.GetHybridization().name,
    "is_aromatic": lambda atom: atom.GetIsAromatic(),
    "is_in_ring": lambda atom: atom.IsInRing(),
    "bond_type": lambda bond: bond.GetBondType().name,
    "stereo": lambda bond: bond.GetStereo().name,
    "is_conjugated": lambda bond: bond.GetIsConjugated(),
}

_Columns = Mapping[str, Mapping[object, int]]


@dataclass(frozen=True)
class Categorical:
    """A featuriser with one integer column for each property of an atom and of a bond.

    Attributes:
        atoms: For each property of an atom, the code of each of its values.
        bonds: The same for a bond.
        sort_edges: Whether edges are sorted by their nodes, or follow the bonds.
    """

    atoms: _Columns
    bonds: _Columns
    sort_edges: bool

    @property
    def features(self) -> Features:
        return Features.categorical(map(len, self.atoms.values()))

    @property
    def edge_features(self) -> Features:
        return Features.categorical(map(len, self.bonds.values()))

    def __call__(self, molecule: Molecule) -> Encoded:
        mol, smiles = parse_molecule(molecule)
        atoms = list(map(mol.GetAtomWithIdx, range(mol.GetNumAtoms())))
        bonds = list(map(mol.GetBondWithIdx, range(mol.GetNumBonds())))
        ends = np.array([(b.GetBeginAtomIdx(), b.GetEndAtomIdx()) for b in bonds], np.int64)
        pairs = ends.reshape(-1, 2)[:, [0, 1, 1, 0]].reshape(-1, 2)
        order = np.lexsort(pairs.T[::-1]) if self.sort_edges else np.arange(len(pairs))
        graph = Data(
            x=torch.from_numpy(_matrix(atoms, self.atoms)),
            edge_index=torch.from_numpy(pairs[order].T.copy()),
            edge_attr=torch.from_numpy(_matrix(bonds, self.bonds)[order // 2]),
            smiles=smiles,
        )
        return graph, ""


def _matrix(items: Sequence[Any], columns: _Columns) -> NDArray[np.int64]:
    matrix = np.empty((len(items), len(columns)), np.int64)
    for index, (name, codes) in enumerate(columns.items()):
        other = codes.get(_ANY, -1)
        column = [codes.get(value, other) for value in map(_PROPERTIES[name], items)]
        if -1 in column:
            value = _PROPERTIES[name](items[column.index(-1)])
            raise UnusableError(f"the featuriser has no category for {name} {value}")
        matrix[:, index] = column
    return matrix


def _columns(values: Mapping[str, Sequence[object]]) -> _Columns:
    return {name: {v: code for code, v in enumerate(listed)} for name, listed in values.items()}


PYG = Categorical(_columns(x_map), _columns(e_map), sort_edges=True)
"""What `torch_geometric.utils.from_smiles` gives."""

OGB = Categorical(
    _columns(
        {
            "atomic_num": [*range(1, 119), _ANY],
            "chirality": [*x_map["chirality"][:4], _ANY],
            "degree": [*range(11), _ANY],
            "formal_charge": [*range(-5, 6), _ANY],
            "num_hs": [*range(9), _ANY],
            "num_radical_electrons": [*range(5), _ANY],
            "hybridization": ["SP", "SP2", "SP3", "SP3D", "SP3D2", _ANY],
            "is_aromatic": [False, True],
            "is_in_ring": [False, True],
        }
    ),
    _columns(
        {
            "bond_type": ["SINGLE", "DOUBLE", "TRIPLE", "AROMATIC", _ANY],
            "stereo": ["STEREONONE", "STEREOZ", "STEREOE", "STEREOCIS", "STEREOTRANS", "STEREOANY"],
            "is_conjugated": [False, True],
        }
    ),
    sort_edges=False,
)
"""What `ogb.utils.smiles2graph` gives."""
