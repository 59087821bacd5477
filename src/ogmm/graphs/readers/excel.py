"""Excel workbooks (.xlsx)."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from ogmm.graphs.readers import limits
from ogmm.graphs.readers.entries import Entry
from ogmm.graphs.readers.files import zip_members
from ogmm.graphs.readers.source import Source
from ogmm.graphs.readers.table import Cells, table_entries
from ogmm.runtime.errors import OGMMError, brief, listing, warn


def read_excel(source: Source) -> Iterator[Entry]:
    """The molecules of the first visible sheet that has the columns that `source` needs."""
    path = source.path
    size = sum((zip_members(path) or {}).values())
    limits.check_limit(size, limits.MAX_LOADED, "unpacked bytes", path)
    with path.open("rb") as file, closing(_workbook(file, path)) as workbook:
        tables: dict[str, Iterator[Entry]] = {}
        errors = []
        for sheet in (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"):
            entries = table_entries(_rows(sheet, path), source)
            try:
                if first := next(entries, None):
                    tables[sheet.title] = chain([first], entries)
            except OGMMError as error:
                errors.append(error)
        if not tables:
            if errors:
                # A cover sheet's complaint is that it has no SMILES; the data sheet's says more.
                raise min(errors, key=lambda error: "no column holds SMILES" in str(error))
            return
        title, *others = tables
        if others:
            warn(
                f"{path}: read the sheet {title!r} only, not {listing(others)}; "
                "to read another, move it to the front"
            )
        yield from tables[title]


def _workbook(file: Any, path: Path) -> Any:
    import openpyxl  # slow to import, and few files need it

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            return openpyxl.load_workbook(file, read_only=True, data_only=True)
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise _damaged(path, error) from error


def _rows(sheet: Any, path: Path) -> Iterator[tuple[int, Cells]]:
    try:
        sheet.reset_dimensions()  # some programs declare too few rows
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > limits.MAX_SHEET_ROWS:
                raise ValueError("it has more rows than a sheet can")
            yield number, ["" if value is None else str(value) for value in values]
    except Exception as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> OGMMError:
    return OGMMError(f"{path}: the workbook is damaged ({brief(error)}); save it again, or as CSV")
