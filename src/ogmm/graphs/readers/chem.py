"""Parsing molecules with RDKit, which is imported at first use."""

import re
from functools import cache
from typing import Any

from ogmm.graphs.readers import limits
from ogmm.graphs.readers.cells import is_missing
from ogmm.graphs.readers.entries import MolBlock, Molecule, UnusableError
from ogmm.runtime.errors import require_extra

_ONE_SMILES = re.compile(r"[!-~]+( \|[ -~]*\|)?")


@cache
def rdkit() -> Any:
    """The `rdkit` package, with `Chem` loaded."""
    require_extra("rdkit.Chem", "chem", "reading molecules")
    return require_extra("rdkit", "chem", "reading molecules")


def check_smiles(smiles: str) -> None:
    """Refuse a text of which RDKit would read only the start, or that is too long to try."""
    if is_missing(smiles):
        raise UnusableError("there is no SMILES")
    if len(smiles) > limits.MAX_SMILES:
        raise UnusableError(f"the SMILES is over the limit of {limits.MAX_SMILES:,} characters")
    if not _ONE_SMILES.fullmatch(smiles):
        raise UnusableError("the SMILES does not parse: it holds a space or a foreign character")


def parse_molecule(molecule: Molecule, *, skeleton: bool = False) -> tuple[Any, str]:
    """The RDKit molecule and its SMILES.

    With `skeleton`, only elements and links are needed. The same molecules are refused, but
    aromaticity and stereochemistry, which take half of the time, are not worked out.
    """
    chem = rdkit().Chem
    with rdkit().rdBase.BlockLogs():
        if isinstance(molecule, MolBlock):
            mol = chem.MolFromMolBlock(molecule.text)
            if mol is None:
                raise UnusableError("the molecule does not parse")
            smiles = chem.MolToSmiles(mol)
        else:
            check_smiles(molecule)
            mol, smiles = chem.MolFromSmiles(molecule, sanitize=not skeleton), molecule
            if mol is None or (skeleton and chem.SanitizeMol(mol, _validation(), catchErrors=True)):
                raise UnusableError("the SMILES does not parse")
    if not mol.GetNumAtoms():
        raise UnusableError("the molecule has no atoms")
    return mol, smiles


def heavy_atoms(mol: Any) -> Any:
    """A molecule without its hydrogens, unless they are all that it has."""
    if mol.GetNumAtoms() > mol.GetNumHeavyAtoms() > 0:
        return rdkit().Chem.RemoveAllHs(mol, sanitize=False)
    return mol


@cache
def _validation() -> int:
    """The steps of RDKit's sanitisation that can refuse a molecule, and those that they rest on."""
    flags = rdkit().Chem.SanitizeFlags
    steps = ("CLEANUP", "CLEANUP_ORGANOMETALLICS", "PROPERTIES", "KEKULIZE")
    return sum(int(getattr(flags, f"SANITIZE_{step}")) for step in steps)
