"""SMILES files: a molecule on each line, then perhaps its name; or a table with a header."""

import re
from collections.abc import Iterator

from ogmm.graphs.readers.columns import find_columns
from ogmm.graphs.readers.entries import Entry
from ogmm.graphs.readers.files import read_lines
from ogmm.graphs.readers.source import Source
from ogmm.graphs.readers.table import table_entries

_LINE = re.compile(r"(\S+(?: \|.*?\|)?)\s*(.*)")


def read_smi(source: Source) -> Iterator[Entry]:
    """The molecules of a .smi file. Without a header, its columns are `smiles` and `name`."""
    first = next(_lines(source), (0, ""))[1]
    separator = "\t" if "\t" in first else None
    if "smiles" in first.lower().split() or source.smiles in first.split():
        return table_entries(((n, line.split(separator)) for n, line in _lines(source)), source)
    return _named_molecules(source)


def _named_molecules(source: Source) -> Iterator[Entry]:
    columns = find_columns(("smiles", "name"), source)
    for number, line in _lines(source):
        if match := _LINE.match(line.strip()):
            smiles, name = match.groups()
            yield columns.entry(number, smiles, (smiles, name or smiles), smiles)


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    numbered = enumerate(read_lines(source.path), 1)
    return (line for line in numbered if line[1].strip() and not line[1].startswith("#"))
