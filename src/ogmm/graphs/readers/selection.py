"""Keeping the entries that a `Source` asks for, by a column's value and by domain."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from ogmm.graphs.readers.cells import key
from ogmm.graphs.readers.chem import heavy_atoms, parse_molecule
from ogmm.graphs.readers.columns import plain_name
from ogmm.graphs.readers.entries import Entry, RawGraph, UnusableError
from ogmm.graphs.readers.source import Source
from ogmm.graphs.splits import split_sizes
from ogmm.runtime.errors import OGMMError, listing, warn

Scan = Callable[[], Iterable[Entry]]
"""Gives every entry of a file, from the start at each call."""

_VALUES_SHOWN = 12


def select(scan: Scan, source: Source) -> Iterator[Entry]:
    """The entries that `source` keeps, in the file's order. To keep none is an error."""
    entries = _matching(scan(), source) if source.conditions else scan()
    if source.split is not None and source.domain is not None:
        numbers = _domain(scan(), source.split, source.domain)
        entries = (entry for entry in entries if entry.number in numbers)
    empty = True
    for entry in entries:
        empty = False
        yield entry
    if empty:
        within = f" in domain {source.domain} of this selection" if source.domain else ""
        raise OGMMError(f"{source.path}: there are no graphs{within}; check the file and options")


def selects_by_label(source: Source) -> bool:
    """Whether `where` leaves out some labels, which then are not classes."""
    return plain_name(source.label or "label") in map(plain_name, source.conditions)


def _matching(entries: Iterable[Entry], source: Source) -> Iterator[Entry]:
    conditions = source.conditions
    unmet = [{key(value): value for value in values} for values in conditions.values()]
    wanted = [set(values) for values in unmet]
    seen: list[dict[str, None]] = [{} for _ in conditions]
    cached_key = lru_cache(maxsize=1024)(key)
    kept = False
    for entry in entries:
        keys = [cached_key(tag) for tag in entry.tags]
        for tag, tag_key, left, examples in zip(entry.tags, keys, unmet, seen, strict=True):
            left.pop(tag_key, None)
            if len(examples) < _VALUES_SHOWN:
                examples[tag] = None
        if all(tag_key in keep for tag_key, keep in zip(keys, wanted, strict=True)):
            kept = True
            yield entry
    for column, left, examples in zip(conditions, unmet, seen, strict=True):
        if left:
            message = (
                f"{source.path}: no row has {column} = {listing(left.values())}; "
                f"its values include {listing(map(repr, examples), most=_VALUES_SHOWN)}"
            )
            if not kept:
                raise OGMMError(message)
            warn(message)
    if not kept:
        raise OGMMError(f"{source.path}: no row meets all of the conditions; drop one of them")


def _domain(entries: Iterable[Entry], split: str, domain: str) -> set[int]:
    """The numbers of the entries in a domain. An entry that gives no graph is in none."""
    sizes = {}
    for entry in entries:
        with suppress(UnusableError):
            sizes[entry.number] = _size(entry)
    numbers = list(sizes)
    return {numbers[index] for index in split_sizes(sizes.values(), split)[domain]}


def _size(entry: Entry) -> tuple[int, int]:
    """Nodes and directed edges. A molecule's are heavy atoms, so all models get one split."""
    if entry.fault:
        raise UnusableError(entry.fault)
    if not isinstance(entry.content, RawGraph):
        mol = heavy_atoms(parse_molecule(entry.content, skeleton=True)[0])
        return mol.GetNumAtoms(), 2 * mol.GetNumBonds()
    if not len(entry.content.nodes):
        raise UnusableError("the graph has no nodes")
    return len(entry.content.nodes), len(entry.content.edges)
