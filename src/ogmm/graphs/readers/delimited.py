"""Text tables: CSV, TSV and their relatives."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from ogmm.graphs.readers.entries import Entry
from ogmm.graphs.readers.files import read_lines
from ogmm.graphs.readers.source import Source
from ogmm.graphs.readers.table import ROWS_SAMPLED, Cells, table_entries
from ogmm.runtime.errors import OGMMError, brief

_SEPARATORS = "\t;,|"


def read_delimited(source: Source) -> Iterator[Entry]:
    """The molecules of a text table, whose separator is found from its first lines."""
    sample = list(islice(filter(str.strip, read_lines(source.path)), ROWS_SAMPLED))
    fits = {separator: _fit(sample, separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    return table_entries(_rows(source.path, best if fits[best] else ","), source)


def _fit(lines: Sequence[str], separator: str) -> int:
    """How many rows have the commonest width above one, if most are cut by `separator` at all."""
    try:
        widths = [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
    except csv.Error:
        return 0
    cut = Counter(width for width in widths if width > 1)
    return max(cut.values()) if cut and 3 * cut.total() >= len(widths) else 0


def _rows(path: Path, separator: str) -> Iterator[tuple[int, Cells]]:
    last_line = ""
    lines = (last_line := line for line in read_lines(path))
    number = width = 0
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        for number, cells in enumerate(reader, 1):
            if len(cells) < width and any(map(str.strip, cells)) and last_line[-1] not in "\r\n":
                raise OGMMError(
                    f"{path}, row {number}: the file ends within this row; "
                    "it is cut short, so get a new copy or complete the row"
                )
            width = len(cells)
            yield number, cells
    except csv.Error as error:
        raise OGMMError(
            f"{path}, row {number + 1}: {brief(error)}; check the quotation marks in this row"
        ) from error
