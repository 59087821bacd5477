"""NetworkX graphs, in Python or as node-link JSON: one graph, a list, or one graph a line."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from ogmm.graphs.readers import limits
from ogmm.graphs.readers.cells import canonical
from ogmm.graphs.readers.columns import Fielded, fielded_entries
from ogmm.graphs.readers.entries import Entry, RawGraph, Values, no_numbers
from ogmm.graphs.readers.files import read_lines
from ogmm.graphs.readers.source import Source
from ogmm.runtime.errors import OGMMError, brief

_TYPE_KEYS = ("type", "element", "symbol", "label")
_NUMBER_KEYS = ("x", "edge_attr", "features", "feature", "feat")
_STRUCTURE_KEYS = ("directed", "multigraph", "graph", "nodes", "edges", "links")
_SPACE = re.compile(r"\s*")

_Attributes = Mapping[Any, Any]


def read_json(source: Source) -> Iterator[Entry]:
    """The graphs of a JSON file."""
    return fielded_entries(lambda: _records(_documents(source.path), source.path), source)


def read_json_lines(source: Source) -> Iterator[Entry]:
    """The graphs of a JSON Lines file, one line in memory at a time."""
    if next(filter(None, map(str.strip, read_lines(source.path))), "") in ("[", "{"):
        return read_json(source)  # indented JSON under this suffix
    return fielded_entries(lambda: _records(_line_documents(source.path), source.path), source)


def read_networkx(graphs: Iterable[Any], source: Source) -> Iterator[Entry]:
    """The entries of NetworkX graphs, which `source` only names in messages."""
    records = []
    for number, graph in enumerate(graphs, 1):
        where = f"{source.path}, graph {number}"
        if not isinstance(graph, nx.Graph):
            raise OGMMError(f"{where}: it is a {type(graph).__name__}; give NetworkX graphs only")
        records.append(_record(graph, where))
    return fielded_entries(lambda: records, source)


def _documents(path: Path) -> Iterator[Any]:
    """Every JSON value in a file, because JSON Lines are often saved as .json."""
    text = "".join(read_lines(path, whole=True))
    yield from _decode(text, path, first_line=1)


def _line_documents(path: Path) -> Iterator[Any]:
    for number, line in enumerate(read_lines(path), 1):
        yield from _decode(line.rstrip(), path, first_line=number)


def _decode(text: str, path: Path, first_line: int) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        try:
            document, end = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError) as error:
            line = first_line + getattr(error, "lineno", 1) - 1
            raise OGMMError(
                f"{path}, line {line}: this is not valid JSON "
                f"({getattr(error, 'msg', brief(error))}); the file is damaged or cut short"
            ) from error
        yield document


def _records(documents: Iterable[Any], path: Path) -> Iterator[Fielded]:
    items = (item for document in documents for item in _items(document))
    for number, item in enumerate(items, 1):
        where = f"{path}, graph {number}"
        yield _record(_from_node_link(item, where), where)


def _items(document: Any) -> list[Any]:
    if isinstance(document, dict) and "nodes" not in document:
        document = document.get("graphs", document)
    return document if isinstance(document, list) else [document]


def _from_node_link(item: Any, where: str) -> Any:
    keys = [key for key in ("edges", "links") if isinstance(item, dict) and key in item]
    advice = "write it with networkx.node_link_data"
    if len(keys) != 1 or not all(isinstance(item.get(key), list) for key in ("nodes", *keys)):
        raise OGMMError(f'{where}: expected a list of "nodes" and one of "edges"; {advice}')
    limits.check_limit(len(item["nodes"]), limits.MAX_NODES, "nodes", where)
    if not all(isinstance(item.get(key, False), bool) for key in ("directed", "multigraph")):
        raise OGMMError(f'{where}: "directed" and "multigraph" must be true or false; {advice}')
    try:
        nodes = nx.node_link_graph({"nodes": item["nodes"], "edges": []}, edges="edges")
        graph = nx.node_link_graph(item, multigraph=False, edges=keys[0])
        beside = {key: value for key, value in item.items() if key not in _STRUCTURE_KEYS}
        graph.graph = beside | dict(graph.graph or {})
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise OGMMError(f"{where}: it is not node-link data ({brief(error)}); {advice}") from error
    if len(nodes) < len(item["nodes"]):
        raise OGMMError(f"{where}: two nodes have the same id; give each its own")
    if unknown := [node for node in graph if node not in nodes]:
        raise OGMMError(f"{where}: an edge is out of range; add node {unknown[0]!r} to the nodes")
    return graph


def _record(graph: Any, where: str) -> Fielded:
    limits.check_limit(len(graph), limits.MAX_NODES, "nodes", where)
    position = {node: index for index, node in enumerate(graph)}
    links = [(position[u], position[v], data) for u, v, data in graph.edges(data=True)]
    if not graph.is_directed():
        links += [(v, u, data) for u, v, data in links if u != v]
    links.sort(key=lambda link: link[:2])
    try:
        nodes = _values([data for _, data in graph.nodes(data=True)])
    except ValueError as error:
        raise OGMMError(f"{where}: {error}; give every node the same attributes") from error
    try:
        edges = _values([data for _, _, data in links])
    except ValueError:  # most models take no edge features; one that does reports them missing
        edges = Values(no_numbers(len(links)))
    edge_index = np.array([[link[end] for link in links] for end in (0, 1)], np.int64)
    fields = {str(name): _text(value) for name, value in graph.graph.items()}
    return RawGraph(nodes, edge_index, edges), "", fields


def _values(items: Sequence[_Attributes]) -> Values:
    """The type and the numbers of every item, from the first of the usual attributes in use."""
    names = {str(name).casefold(): name for item in items for name in item}
    types, numbers = _column(items, names, _TYPE_KEYS), _column(items, names, _NUMBER_KEYS)
    matrix = no_numbers(len(items))
    if numbers:
        try:
            with np.errstate(over="ignore"):  # what is not finite is reported later
                matrix = np.stack([np.asarray(row, np.float32).ravel() for row in numbers])
        except (OverflowError, TypeError, ValueError) as error:
            raise ValueError("the features are not lists of numbers of one length") from error
    columns = ([canonical(_text(name)) for name in types],) if types else ()
    return Values(matrix, columns, unread=() if types or numbers else tuple(names))


def _column(items: Sequence[_Attributes], names: _Attributes, keys: Iterable[str]) -> list[Any]:
    name = next((names[key] for key in keys if key in names), None)
    if name is None:
        return []
    if any(item.get(name) is None for item in items):
        raise ValueError(f"some nodes have no {name!r}")
    return [item[name] for item in items]


def _text(value: Any) -> str:
    """A scalar as text, also where it comes as a tensor, an array or a list of one item."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list) and len(value) == 1:
        return _text(value[0])
    return "" if value is None else str(value).strip()
