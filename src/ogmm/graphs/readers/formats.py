"""The formats that can be read, and telling which one a file is in."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ogmm.graphs.readers.delimited import read_delimited
from ogmm.graphs.readers.entries import Entry
from ogmm.graphs.readers.excel import read_excel
from ogmm.graphs.readers.files import check_expansion, content_suffix, read_lines, zip_members
from ogmm.graphs.readers.gin import read_gin
from ogmm.graphs.readers.nodelink import read_json, read_json_lines
from ogmm.graphs.readers.numbering import Order
from ogmm.graphs.readers.sdf import read_sdf
from ogmm.graphs.readers.smi import read_smi
from ogmm.graphs.readers.source import Source
from ogmm.graphs.readers.table import looks_like_smiles
from ogmm.graphs.readers.tu import is_edge_file, read_tu
from ogmm.runtime.errors import OGMMError, require_file


@dataclass(frozen=True)
class Format:
    """A kind of file, with the conventions of those who train on it.

    Attributes:
        read: Gives the entries of the whole file, afresh at each call.
        molecules: Whether the entries are molecules, not graphs.
        type_order: How node and edge types are numbered.
        class_order: How classes are numbered.
        numbers_beside_types: Whether typed nodes keep their numbers when no model asks for them.
        edge_values: Whether graphs get `edge_attr` when no model asks for it.
    """

    read: Callable[[Source], Iterator[Entry]]
    molecules: bool = False
    type_order: Order = Order.SORTED
    class_order: Order = Order.SORTED
    numbers_beside_types: bool = False
    edge_values: bool = False


GIN = Format(read_gin, type_order=Order.FIRST_SEEN, class_order=Order.FIRST_SEEN)
TU = Format(read_tu, type_order=Order.RANGE, edge_values=True)
JSON = Format(read_json, numbers_beside_types=True)
JSON_LINES = Format(read_json_lines, numbers_beside_types=True)
DELIMITED = Format(read_delimited, molecules=True)
EXCEL = Format(read_excel, molecules=True)
SMI = Format(read_smi, molecules=True)
SDF = Format(read_sdf, molecules=True)

_BY_SUFFIX = {
    ".csv": DELIMITED,
    ".tsv": DELIMITED,
    ".smi": SMI,
    ".smiles": SMI,
    ".cxsmiles": SMI,
    ".sdf": SDF,
    ".sd": SDF,
    ".mol": SDF,
    ".json": JSON,
    ".jsonl": JSON_LINES,
    ".ndjson": JSON_LINES,
}
_SAVE_AS_TABLE = "save it as .xlsx or CSV"
_PICKLE = "it is a pickle, which is never opened; load it yourself and pass the graphs in Python"
_REFUSED = {
    ".xls": f"old Excel files are not read; {_SAVE_AS_TABLE}",
    ".ods": f"OpenDocument files are not read; {_SAVE_AS_TABLE}",
    ".parquet": f"Parquet files are not read; {_SAVE_AS_TABLE}",
    ".safetensors": "this is a model, where data was expected; check the order of the arguments",
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".pkl", ".pickle", ".gpickle"), _PICKLE),
}


def detect_format(path: Path) -> Format:
    """The format of a file or folder, by its suffix or else by how it begins."""
    if path.is_dir():
        return TU
    if path.exists() and not path.is_file():
        raise OGMMError(f"cannot read {path}: it is a pipe or a device; save the data to a file")
    require_file(path)
    if path.suffix.lower() in _REFUSED:
        raise OGMMError(f"cannot read {path} as data: {_REFUSED[path.suffix.lower()]}")
    if is_edge_file(path.name) and any(path.parent.glob(f"{path.name[:-6]}_graph_indicator.txt")):
        raise OGMMError(f"{path}: this is one part of a TU data set; give its folder")
    check_expansion(path)
    members = zip_members(path) or {}
    if "xl/workbook.xml" in members:
        return EXCEL
    if len(members) > 1 and any(map(is_edge_file, members)):
        return TU
    return _BY_SUFFIX.get(content_suffix(path)) or _by_content(path)


def _by_content(path: Path) -> Format:
    lines = (line.strip() for line in read_lines(path))
    head = [line for _, line in zip(range(5), filter(None, lines), strict=False)] or [""]
    if head[0].isdecimal() and not any(line.endswith(("V2000", "V3000")) for line in head):
        return GIN
    if any(line.endswith(("V2000", "V3000")) for line in head):
        return SDF
    if re.match(r"\{|\[\s*(\{|$)", head[0]):
        return JSON
    words = head[0].split(" ")
    if len(words) > 1 and not re.search(r"[\t;,]", head[0]):
        starts_a_list = words[0].lower() == "smiles" or looks_like_smiles(words[0])
        if starts_a_list and not any(re.search(r"[\t;]", line) for line in head):
            return SMI
    return DELIMITED
