"""The TUDataset format: `NAME_A.txt`, `NAME_graph_indicator.txt` and their optional companions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogmm.graphs.readers import limits
from ogmm.graphs.readers.columns import find_columns
from ogmm.graphs.readers.entries import Entry, RawGraph, Values
from ogmm.graphs.readers.files import read_lines, zip_members
from ogmm.graphs.readers.source import Source
from ogmm.runtime.errors import OGMMError, brief, listing

_EDGES = "_A.txt"


def is_edge_file(name: str) -> bool:
    """Whether a file is named as the edge list of a TU data set."""
    return name.endswith(_EDGES) and not PurePosixPath(name).name.startswith(".")


@dataclass(frozen=True)
class _Parts:
    """The files of one data set, in a folder or a zip, by their sizes in bytes."""

    root: Path
    prefix: str
    sizes: dict[str, int]

    def name(self, part: str) -> str:
        return f"{self.prefix}_{part}.txt"

    def path(self, part: str) -> Path:
        return self.root / self.name(part)

    def has(self, part: str) -> bool:
        return self.name(part) in self.sizes

    def read(self, part: str, dtype: type, rows: int | None = None) -> NDArray[Any]:
        """A part as a matrix, which must have `rows` rows. One that is absent has no columns."""
        if not self.has(part):
            return np.empty((rows or 0, 0), dtype)
        path, name = self.path(part), self.name(part)
        limits.check_limit(self.sizes[name], limits.MAX_LOADED, "bytes", path)
        lines = read_lines(path) if self.root.is_dir() else read_lines(self.root, name)
        try:
            matrix = _parse(lines, dtype)
        except ValueError as error:
            cause = brief(error).partition("; use")[0].rstrip(".")
            raise OGMMError(f"{path}: {cause}; the file is damaged or cut short") from error
        if rows is not None and len(matrix) != rows:
            raise OGMMError(
                f"{path}: it has {len(matrix):,} lines where the other files call for {rows:,}; "
                "one of them is cut short or belongs to another data set"
            )
        return matrix


def read_tu(source: Source) -> Iterator[Entry]:
    """The graphs of a TU data set. As in PyG, edges are sorted, less self loops and repeats."""
    find_columns((), source)
    parts = _locate(source.path)
    graph_of = _graph_indicator(parts)
    count, total = int(graph_of[-1]) + 1, len(graph_of)
    labels = parts.read("graph_labels", np.float64, count)
    if labels.shape[1] > 1:
        raise OGMMError(
            f"{parts.path('graph_labels')}: each graph has {labels.shape[1]} labels, "
            "and only one is supported; keep one column"
        )
    node_types = parts.read("node_labels", np.int64, total)
    node_numbers = parts.read("node_attributes", np.float32, total)
    edges = _edges(parts, graph_of)
    edge_types = parts.read("edge_labels", np.int64, len(edges))
    edge_numbers = parts.read("edge_attributes", np.float32, len(edges))
    _, kept = np.unique(edges[:, 0] * total + edges[:, 1], return_index=True)
    kept = kept[edges[kept, 0] != edges[kept, 1]]
    node_starts = np.searchsorted(graph_of, np.arange(count + 1))
    edge_starts = np.searchsorted(edges[kept, 0], node_starts)
    limits.check_limit(int(np.diff(node_starts).max()), limits.MAX_NODES, "nodes", source.path)
    for index in range(count):
        nodes = slice(node_starts[index], node_starts[index + 1])
        links = kept[edge_starts[index] : edge_starts[index + 1]]
        graph = RawGraph(
            _values(node_numbers[nodes], node_types[nodes]),
            np.ascontiguousarray(edges[links].T - nodes.start),
            _values(edge_numbers[links], edge_types[links]),
        )
        yield Entry(index + 1, str(index + 1), graph, "".join(map(str, labels[index])))


def _locate(root: Path) -> _Parts:
    """Find the data set in a zip, or in a folder down to the `NAME/raw` that PyG downloads to."""
    if root.is_dir():
        files = chain.from_iterable(root.glob(f"{sub}*.txt") for sub in ("", "*/", "*/raw/"))
        sizes = {f.relative_to(root).as_posix(): f.stat().st_size for f in files if f.is_file()}
    else:
        sizes = zip_members(root) or {}
    found = sorted(name for name in sizes if is_edge_file(name))
    if not found:
        raise OGMMError(
            f"{root}: this folder holds no TU data set (no NAME{_EDGES}); "
            "give such a folder, or one data file"
        )
    if len(found) > 1:
        raise OGMMError(
            f"{root}: it holds several TU data sets ({listing(found, most=4)}); "
            "give a folder with one"
        )
    return _Parts(root, found[0].removesuffix(_EDGES), sizes)


def _graph_indicator(parts: _Parts) -> NDArray[np.int64]:
    """Each node's graph, from 0."""
    column = parts.read("graph_indicator", np.int64)
    path = parts.path("graph_indicator")
    if not column.size:
        raise OGMMError(f"{path}: the file is missing or empty, and a TU data set needs it")
    graph_of: NDArray[np.int64] = column[:, 0] - 1
    if column.shape[1] > 1 or graph_of[0] != 0 or not np.isin(np.diff(graph_of), (0, 1)).all():
        raise OGMMError(
            f"{path}: expected one graph number a line, rising from 1 without gaps; "
            "the file is damaged"
        )
    return graph_of


def _edges(parts: _Parts, graph_of: NDArray[np.int64]) -> NDArray[np.int64]:
    """The edges as `[edges, 2]`, with nodes numbered from 0 across all graphs."""
    edges: NDArray[np.int64] = parts.read("A", np.int64) - 1
    path = parts.path("A")
    if edges.shape[1] != 2:
        raise OGMMError(f"{path}: expected two node numbers a line; the file is empty or damaged")
    outside = ((edges < 0) | (edges >= len(graph_of))).any(axis=1)
    if outside.any():
        raise OGMMError(
            f"{path}: edge {outside.argmax() + 1} is out of range; "
            f"the nodes are numbered from 1 to {len(graph_of):,}"
        )
    across = graph_of[edges[:, 0]] != graph_of[edges[:, 1]]
    if across.any():
        raise OGMMError(
            f"{path}: edge {across.argmax() + 1} joins two graphs; "
            "check it against the graph indicator file"
        )
    return edges


def _parse(lines: Iterable[str], dtype: type) -> NDArray[Any]:
    rows = filter(None, (line.replace(",", " ").strip() for line in lines))
    first = next(rows, None)
    if first is None:
        return np.empty((0, 0), dtype)
    # Integers are read as floats too, because numpy.savetxt writes them so by default.
    matrix = np.loadtxt(chain([first], rows), comments=None, ndmin=2)
    with np.errstate(invalid="ignore", over="ignore"):
        converted: NDArray[Any] = matrix.astype(dtype)
    if dtype is np.int64 and (wrong := (converted != matrix).any(axis=1)).any():
        raise ValueError(f"expected whole numbers in line {wrong.argmax() + 1}")
    return converted


def _values(numbers: NDArray[np.float32], types: NDArray[np.int64]) -> Values:
    return Values(numbers, tuple(list(map(str, column)) for column in types.T.tolist()))
