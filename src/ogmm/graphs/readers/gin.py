"""The text format of the GIN and DGCNN repositories.

The first line is the number of graphs. Each graph has a line `nodes label`, and then a line
`type degree neighbours... attributes...` for each node.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from ogmm.graphs.readers import limits
from ogmm.graphs.readers.columns import find_columns
from ogmm.graphs.readers.entries import Entry, RawGraph, Values, no_numbers
from ogmm.graphs.readers.files import read_lines
from ogmm.graphs.readers.source import Source
from ogmm.runtime.errors import OGMMError

_Line = tuple[int, list[str]]


def read_gin(source: Source) -> Iterator[Entry]:
    """The graphs of a GIN text file, undirected and without repeated edges."""
    path = source.path
    find_columns((), source)
    numbered = enumerate(map(str.split, read_lines(path)), 1)
    lines = (line for line in numbered if line[1])
    count = _count(next(lines, (1, [])), 1, "the number of graphs", path)
    for number in range(1, count + 1):
        head = next(lines, None)
        if head is None:
            raise _cut_short(path, number, count)
        size = _count(head, 2, "a graph's number of nodes and its label", path)
        limits.check_limit(size, limits.MAX_NODES, "nodes", f"{path}, line {head[0]}")
        nodes = list(islice(lines, size))
        if len(nodes) < size:
            raise _cut_short(path, number, count)
        yield Entry(number, str(number), _graph(nodes, path), label="".join(head[1][1:]))
    if extra := next(lines, None):
        raise OGMMError(
            f"{path}, line {extra[0]}: there is more after the {count:,} graphs that the file "
            "declares; correct the number in its first line"
        )


def _count(line: _Line, most_words: int, expected: str, path: Path) -> int:
    number, words = line
    if not 0 < len(words) <= most_words or not words[0].isdecimal() or len(words[0]) > 20:
        raise _malformed(path, number, expected)
    return int(words[0])


def _graph(nodes: list[_Line], path: Path) -> RawGraph:
    size = len(nodes)
    degrees: list[int] = []
    targets: list[int] = []
    attributes: list[float] = []
    width = None
    for number, words in nodes:
        try:
            degree = int(words[1])
            targets += map(int, words[2 : 2 + degree])
            rest = len(words) - 2 - degree
            if rest > 0:
                attributes += map(float, words[-rest:])
        except (IndexError, ValueError):
            raise _malformed(path, number, "a node's type, degree and neighbours") from None
        width = rest if width is None else width
        if degree < 0 or rest < 0 or rest != width:
            raise _malformed(path, number, f"{degree} neighbours and {max(width, 0)} attributes")
        degrees.append(degree)
    start = np.repeat(np.arange(size), degrees)
    if targets and not 0 <= min(targets) <= max(targets) < size:
        edge = next(index for index, target in enumerate(targets) if not 0 <= target < size)
        raise OGMMError(
            f"{path}, line {nodes[start[edge]][0]}: an edge is out of range; "
            f"this graph's nodes are numbered from 0 to {size - 1}"
        )
    end = np.array(targets, np.int64)
    pairs = np.unique(np.concatenate([start * size + end, end * size + start]))
    with np.errstate(over="ignore"):  # what is not finite is reported later
        numbers = np.array(attributes, np.float32).reshape(size, width or 0)
    return RawGraph(
        Values(numbers, ([words[0] for _, words in nodes],)),
        np.stack(np.divmod(pairs, max(size, 1))),
        Values(no_numbers(len(pairs))),
    )


def _malformed(path: Path, line: int, expected: str) -> OGMMError:
    return OGMMError(
        f"{path}, line {line}: expected {expected}; the file is damaged or is not GIN text"
    )


def _cut_short(path: Path, number: int, count: int) -> OGMMError:
    return OGMMError(
        f"{path}: the file ends at graph {number:,} of the {count:,} that it declares; "
        "it is cut short, or its first line is wrong"
    )
