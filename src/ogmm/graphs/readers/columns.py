"""Finding the label, id and `where` columns among a file's named fields."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from ogmm.graphs.readers.entries import Entry, Molecule, RawGraph
from ogmm.graphs.readers.source import Source
from ogmm.runtime.errors import OGMMError, listing

_LABEL_NAMES = ("label", "class", "y", "target")
_ID_NAMES = ("id", "molid", "moleculeid", "compoundid", "name", "compoundname", "moleculename")
_RECORDS_SAMPLED = 1000

Fielded = tuple[Molecule | RawGraph, str, Mapping[str, str]]
"""A record's content, its own title (or an empty one), and its fields by name."""


@dataclass(frozen=True)
class Columns:
    """The positions of the columns that a `Source` asks for."""

    label: int | None
    id: int | None
    tags: tuple[int, ...]

    def entry(
        self,
        number: int,
        content: Molecule | RawGraph,
        cells: Sequence[str],
        default_id: str,
        fault: str = "",
    ) -> Entry:
        """The entry of a row, which has a cell for every column."""
        name = default_id if self.id is None else cells[self.id] or default_id
        label = "" if self.label is None or fault else cells[self.label]
        return Entry(number, name, content, label, tuple(cells[tag] for tag in self.tags), fault)


def find_columns(names: Sequence[str], source: Source) -> Columns:
    """The columns that `source` names; for the label and the id, else those named as is usual."""
    plain = [plain_name(name) for name in names]
    if source.label is not None:
        label: int | None = find_column(names, source.label, source)
    else:
        usual = [index for index, name in enumerate(plain) if name in _LABEL_NAMES]
        label = usual[0] if len(usual) == 1 else None
    if source.id_column is not None:
        id_column: int | None = find_column(names, source.id_column, source)
    else:
        id_column = next((plain.index(name) for name in _ID_NAMES if name in plain), None)
    tags = tuple(find_column(names, column, source) for column in source.conditions)
    return Columns(label, id_column, tags)


def find_column(names: Sequence[str], wanted: str, source: Source) -> int:
    """The position of the one column called `wanted`, exactly or else but for case and spacing."""
    found = [index for index, name in enumerate(names) if name == wanted] or [
        index for index, name in enumerate(names) if plain_name(name) == plain_name(wanted)
    ]
    if len(found) > 1:
        raise OGMMError(f"{source.path}: {len(found)} columns are called {wanted!r}; rename one")
    if not found:
        choices = listing((" ".join(name.split()) for name in names if name), most=30)
        fix = f"choose from {choices}" if choices else "it has no columns, so leave that option out"
        raise OGMMError(f"{source.path}: there is no column {wanted!r}; {fix}")
    return found[0]


def names_a_column(cells: Iterable[str], source: Source) -> bool:
    """Whether any cell is the name of a column that `source` asks for or would take."""
    return not {*_LABEL_NAMES, *_ID_NAMES, *_asked(source)}.isdisjoint(map(plain_name, cells))


def plain_name(name: str) -> str:
    """A column's name without case, spaces, underscores, or hyphens between words."""
    return re.sub(r"[\s_]+|(?<=\w)-(?=\w)", "", unicodedata.normalize("NFKC", name)).casefold()


def fielded_entries(scan: Callable[[], Iterable[Fielded]], source: Source) -> Iterator[Entry]:
    """The entries of records that each name their own fields, and so have no header.

    The first records stand in for one. The rest are searched only for a field that they lack.
    """
    names = _field_names(islice(scan(), _RECORDS_SAMPLED))
    if not _asked(source) <= set(names):
        names = _field_names(scan())
    columns = find_columns(list(names.values()), source)
    for number, (content, title, fields) in enumerate(scan(), 1):
        values = {plain_name(name): value for name, value in fields.items()}
        cells = [values.get(name, "") for name in names]
        yield columns.entry(number, content, cells, title or str(number))


def _asked(source: Source) -> set[str]:
    names = (source.label, source.id_column, *source.conditions)
    return {plain_name(name) for name in names if name is not None}


def _field_names(records: Iterable[Fielded]) -> dict[str, str]:
    names = dict.fromkeys(name for _, _, fields in records for name in fields)
    return {plain_name(name): name for name in names}
