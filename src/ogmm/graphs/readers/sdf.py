"""SDF files: for each molecule a connection table, its named fields, and a line `$$$$`."""

import re
from collections.abc import Iterator
from pathlib import Path

from ogmm.graphs.readers import limits
from ogmm.graphs.readers.columns import Fielded, fielded_entries
from ogmm.graphs.readers.entries import Entry, MolBlock
from ogmm.graphs.readers.files import read_lines
from ogmm.graphs.readers.source import Source
from ogmm.runtime.errors import OGMMError

_TABLE_END = re.compile(r"^M +END.*\n", re.MULTILINE)
_FIELD = re.compile(r"^>[^<\n]*<(.+)>.*\n((?:(?!>.*<).*\S.*\n)*)", re.MULTILINE)
_HEADER_LINES = 3


def read_sdf(source: Source) -> Iterator[Entry]:
    """The molecules of an SDF or MOL file. Its fields are the columns; RDKit parses the rest."""
    return fielded_entries(lambda: map(_record, _blocks(source.path)), source)


def _blocks(path: Path) -> Iterator[str]:
    lines: list[str] = []
    size = count = 0
    for line in read_lines(path):
        if line.startswith("$$$$"):
            yield "".join(lines)
            lines, size, count = [], 0, count + 1
        else:
            size += len(line)
            limits.check_limit(size, limits.MAX_LINE, "characters in a record", path)
            lines.append(line.rstrip("\r\n") + "\n")
    rest = "".join(lines)
    if not rest.strip():
        return
    # A MOL file ends after its table, and some writers leave out the last `$$$$`.
    end = _TABLE_END.search(rest)
    if end is None or (rest[end.end() :].strip() and not rest.endswith("\n\n")):
        raise OGMMError(f"{path}: record {count + 1} has no end; the file is cut short or not SDF")
    yield rest


def _record(block: str) -> Fielded:
    end = _TABLE_END.search(block)
    table, data = (block[: end.end()], block[end.end() :]) if end else (block, "")
    lines = table.split("\n")
    # The header is counted in lines, so a blank one added or trimmed at its start breaks it.
    counts = (index for index, line in enumerate(lines) if line.rstrip()[-5:] in ("V2000", "V3000"))
    start = next(counts, _HEADER_LINES)
    header = ([""] * _HEADER_LINES + lines[:start])[-_HEADER_LINES:]
    fields = {name: value.strip() for name, value in _FIELD.findall(data)}
    return MolBlock("\n".join(header + lines[start:])), header[0].strip(), fields
