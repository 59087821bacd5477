"""Tables of SMILES, whatever file their rows come from: finding the header and the molecules."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from ogmm.graphs.readers.cells import as_number, is_missing
from ogmm.graphs.readers.columns import find_column, find_columns, names_a_column, plain_name
from ogmm.graphs.readers.entries import Entry
from ogmm.graphs.readers.source import Source
from ogmm.runtime.errors import OGMMError, listing

ROWS_SAMPLED = 100

Cells = Sequence[str]

_PADDING = " \t\r\n\0\x1a\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{IDEOGRAPHIC SPACE}\ufeff"
_BRACKET_ATOM = re.compile(r"\[[0-9]*[A-Za-z*][\w@+:-]*\]")
_SMILES = re.compile(r"[BCNOPSFIbcnops*]([BCNOPSFIbcnops*0-9%().=#$:/\\-]|(?<=C)l|(?<=B)r)*+")


def table_entries(rows: Iterable[tuple[int, Cells]], source: Source) -> Iterator[Entry]:
    """An entry for each numbered row below the header, but for blank rows and repeated headers."""
    stripped = ((number, [cell.strip(_PADDING) for cell in cells]) for number, cells in rows)
    filled = (row for row in stripped if any(row[1]))
    head = list(islice(filled, ROWS_SAMPLED))
    if not head:
        return
    sample = [cells for _, cells in head]
    start = _first_data_row(sample, source)
    names = sample[start - 1] if start else [str(n + 1) for n in range(max(map(len, sample)))]
    smiles = _smiles_column(names, sample[start:], source)
    columns = find_columns(names, source)
    for number, cells in chain(head[start:], filled):
        if cells == names:
            continue
        fault = ""
        if any(cells[len(names) :]):
            fault = "the row has more cells than the header; quote any that hold the separator"
        cells += [""] * (len(names) - len(cells))
        yield columns.entry(number, cells[smiles], cells, cells[smiles], fault)


def looks_like_smiles(text: str) -> bool:
    """Whether a text is spelled as SMILES are, with every ring closed. It may still not parse."""
    outline = _BRACKET_ATOM.sub("C", text.partition(" |")[0])
    if not _SMILES.fullmatch(outline) or outline[-1] in ".-=#:(":
        return False
    return all(count % 2 == 0 for count in Counter(filter(str.isdigit, outline)).values())


def _first_data_row(rows: Sequence[Cells], source: Source) -> int:
    """The position of the row after the header, or 0 if there is no header."""
    headers = []
    holding: set[int] = set()  # columns in which the molecules have begun
    for index, cells in enumerate(rows):
        exact = plain_name(source.smiles or "smiles") in map(plain_name, cells)
        hinted = any("smiles" in c.lower() for n, c in enumerate(cells) if n not in holding)
        if exact or (hinted and source.smiles is None):
            worded = all(as_number(cell) is None for cell in cells)
            headers.append((exact, worded, _filled(cells), -index))
        holding.update(n for n, cell in enumerate(cells) if looks_like_smiles(cell))
    if headers:
        return 1 - max(headers)[-1]
    columns = [column for column in sorted(holding) if _holds_smiles(rows, column)]
    if not columns:
        return 1 + max(range(len(rows)), key=lambda index: _filled(rows[index]))
    first = next(n for n, row in enumerate(rows) if looks_like_smiles(_cell(row, columns[0])))
    ranks = [(names_a_column(rows[n], source), _filled(rows[n]), -n) for n in range(first)]
    return 1 - max(ranks)[-1] if ranks else 0


def _smiles_column(names: Cells, rows: Sequence[Cells], source: Source) -> int:
    if source.smiles is not None:
        return find_column(names, source.smiles, source)
    named = [column for column, name in enumerate(names) if "smiles" in name.lower()]
    if len(named) == 1 and (plain_name(names[named[0]]) == "smiles" or not rows):
        return named[0]
    fitting = [column for column in range(len(names)) if _holds_smiles(rows, column)]
    found = [column for column in named if column in fitting] or fitting or named
    if len(found) == 1:
        return found[0]
    if found:
        problem = f"several columns hold SMILES ({listing(names[column] for column in found)})"
    else:
        shown = (" ".join(name.split())[:40] for name in names if name)
        problem = f"no column holds SMILES (there are: {listing(shown)}), nor is it a graph file"
    raise OGMMError(f"{source.path}: {problem}; name the column with smiles= or --smiles")


def _holds_smiles(rows: Sequence[Cells], column: int) -> bool:
    """Whether half of a column looks like SMILES. One of letters such as N and P does not."""
    cells = [cell for row in rows if not is_missing(cell := _cell(row, column))]
    alike = [cell for cell in cells if looks_like_smiles(cell)]
    return 2 * len(alike) >= len(cells) and any(len(cell) > 2 for cell in alike)


def _cell(cells: Cells, column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _filled(cells: Cells) -> int:
    return sum(map(bool, cells))
