"""From the many ways to hold graphs to checked batches, and back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias, cast

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, RandomSampler, WeightedRandomSampler
from torch_geometric.data import Batch, Data

from ogmm.graphs.features import Features
from ogmm.graphs.graphset import GraphSet
from ogmm.runtime.errors import OGMMError
from ogmm.runtime.seeding import seeded

Graphs: TypeAlias = Iterable[Data] | Data
"""A list of `Data`, a dataset, a `DataLoader`, a `Batch` or one graph."""

NODES_PER_BATCH = 8192


def as_sequence(graphs: Graphs) -> Sequence[Data]:
    """Single graphs in a fixed order; a loader that samples at random gives its whole dataset."""
    if isinstance(graphs, Data):
        return [graphs] if graphs.batch is None else unbatch(graphs)
    if isinstance(graphs, DataLoader):
        dataset = graphs.dataset
        if isinstance(graphs.sampler, RandomSampler | WeightedRandomSampler):
            return as_sequence(dataset)
        with seeded(0):  # a loader draws from the global generator
            items = as_sequence(list(graphs))
        return replace(dataset, graphs=items) if isinstance(dataset, GraphSet) else items
    if isinstance(graphs, str | Tensor) or not isinstance(graphs, Iterable | Dataset):
        raise OGMMError(
            f"expected graphs, not a {type(graphs).__name__}; read a file with ogmm.read_graphs"
        )
    items = graphs if isinstance(graphs, Sequence) else list(cast(Iterable[Data], graphs))
    if any(isinstance(item, Batch) for item in items):
        return [graph for item in items for graph in as_sequence(item)]
    return items


def assemble(
    x: Tensor, edge_index: Tensor, sizes: Tensor, edge_attr: Tensor | None = None
) -> Batch:
    """A batch from tensors that are already joined, with `sizes[g]` nodes in graph `g`."""
    ptr = torch.cat([sizes.new_zeros(1), sizes.cumsum(0)])
    batch = torch.repeat_interleave(sizes)
    return Batch(x=x, edge_index=edge_index, edge_attr=edge_attr, batch=batch, ptr=ptr)


def collate(
    graphs: Sequence[Data], features: Features, edge_features: Features | None, first: int = 0
) -> Batch:
    """Check `graphs` against a layout and join them; errors number the graphs from `first`.

    Only `x`, `edge_index` and `edge_attr` are taken, which makes this several times faster than
    `Batch.from_data_list`.
    """
    no_edges = torch.zeros(2, 0, dtype=torch.long)
    xs, edges, attrs = [], [], []
    for number, graph in enumerate(graphs, first):
        if not isinstance(graph, Data):
            raise OGMMError(f"graph {number} is a {type(graph).__name__}, not a PyG Data")
        fields = graph.to_dict()
        xs.append(_matrix(fields.get("x"), features, number, "x"))
        if not len(xs[-1]):
            raise OGMMError(f"graph {number} has no nodes; leave it out")
        if "edge_index" not in fields and fields.keys() & {"adj", "adj_t"}:
            raise OGMMError(f"graph {number} has an adjacency matrix; give it an edge_index")
        edge_index = fields.get("edge_index", no_edges)
        if edge_index.dim() != 2 or len(edge_index) != 2:
            if edge_index.numel():
                raise OGMMError(f"graph {number}: edge_index must have the shape [2, edges]")
            edge_index = no_edges
        edges.append(edge_index.to(xs[-1].device))
        if edge_features is not None and edge_index.size(1):
            attrs.append(_matrix(fields.get("edge_attr"), edge_features, number, "edge_attr"))
            if len(attrs[-1]) != edge_index.size(1):
                raise OGMMError(f"graph {number}: edge_attr needs one row for each edge")

    x = torch.cat(xs)
    sizes = torch.tensor([len(part) for part in xs], device=x.device)
    owner = torch.repeat_interleave(sizes.new_tensor([part.size(1) for part in edges]))
    edge_index = torch.cat(edges, 1).long()
    stray = ((edge_index < 0) | (edge_index >= sizes[owner])).any(0)
    _refuse(stray, owner, first, "has an edge to a node that it does not have")
    batch = assemble(x, edge_index + (sizes.cumsum(0) - sizes)[owner], sizes)
    batch.x = _checked(x, features, batch.batch, first, "x")
    if edge_features is not None:
        edge_attr = torch.cat(attrs) if attrs else x.new_zeros(0, edge_features.width)
        batch.edge_attr = _checked(edge_attr, edge_features, owner, first, "edge_attr")
    return batch


def recollate(batch: Data, features: Features, edge_features: Features | None) -> Batch:
    """What `collate` gives, from a batch that is already joined, or from one graph."""
    if batch.batch is None or batch.edge_index is None or not batch.edge_index.numel():
        return collate(as_sequence(batch), features, edge_features)
    x = _checked(_matrix(batch.x, features, 0, "x"), features, batch.batch, 0, "x")
    edge_attr = None
    if edge_features is not None:
        rows, owner = (
            _matrix(batch.edge_attr, edge_features, 0, "edge_attr"),
            batch.batch[batch.edge_index[0]],
        )
        edge_attr = _checked(rows, edge_features, owner, 0, "edge_attr")
    return assemble(x, batch.edge_index, batch.batch.bincount(), edge_attr)


def batches(
    graphs: Sequence[Data], features: Features, edge_features: Features | None
) -> Iterator[Batch]:
    """Consecutive batches of about `NODES_PER_BATCH` nodes, so that memory use is even."""
    start = nodes = 0
    for end, graph in enumerate(graphs, 1):
        x = getattr(graph, "x", None)
        nodes += len(x) if isinstance(x, Tensor) else 0
        if nodes >= NODES_PER_BATCH or end == len(graphs):
            yield collate(graphs[start:end], features, edge_features, start)
            start, nodes = end, 0


def sum_by_graph(rows: Tensor, owner: Tensor, batch: Batch) -> Tensor:
    """The sum `[graphs, columns]` of the `rows` that each graph is the `owner` of."""
    total = rows.new_zeros(batch.num_graphs, rows.size(1))
    return total.scatter_add_(0, owner[:, None].expand_as(rows), rows)


def unbatch(batch: Data) -> list[Data]:
    """The graphs of a batch, each with its own `x`, `edge_index`, `edge_attr` and `y`."""
    if batch.edge_index is None:
        raise OGMMError("a batch needs an edge_index, even an empty one")
    sizes = batch.batch.bincount()
    owner, order = batch.batch[batch.edge_index[0]].sort(stable=True)
    counts = owner.bincount(minlength=len(sizes)).tolist()
    local = batch.edge_index[:, order] - (sizes.cumsum(0) - sizes)[owner]
    fields = {"edge_index": local.split(counts, dim=1)}
    if batch.x is not None:
        fields["x"] = batch.x.split(sizes.tolist())
    if batch.edge_attr is not None:
        fields["edge_attr"] = batch.edge_attr[order].split(counts)
    if batch.y is not None and len(batch.y) == len(sizes):
        fields["y"] = batch.y.split(1)
    return [Data(**{key: parts[g] for key, parts in fields.items()}) for g in range(len(sizes))]


def select(batch: Batch, keep: Tensor) -> Batch:
    """The batch of those graphs for which the mask `keep` is set."""
    nodes = keep[batch.batch]
    edges = nodes[batch.edge_index[0]].nonzero()[:, 0]
    edge_index = (nodes.cumsum(0) - 1)[batch.edge_index.index_select(1, edges)]
    edge_attr = None if batch.edge_attr is None else batch.edge_attr[edges]
    return assemble(batch.x[nodes], edge_index, batch.ptr.diff()[keep], edge_attr)


def take(batch: Batch, chosen: Tensor) -> Batch:
    """The batch of the graphs numbered `chosen`, at a cost that does not grow with the others.

    `batch` must come from `collate`, which keeps each graph's edges together.
    """
    bounds = torch.stack([batch.ptr[chosen], batch.ptr[chosen + 1]])
    # Sources are not sorted, but they are partitioned at each graph's first node.
    edge_bounds = torch.searchsorted(batch.edge_index[0], bounds)
    (nodes, _), (edges, owner) = _ranges(*bounds), _ranges(*edge_bounds)
    sizes = bounds[1] - bounds[0]
    shift = sizes.cumsum(0) - bounds[1]
    edge_attr = None if batch.edge_attr is None else batch.edge_attr[edges]
    return assemble(batch.x[nodes], batch.edge_index[:, edges] + shift[owner], sizes, edge_attr)


def split(batch: Batch) -> Iterator[Batch]:
    """A large batch from `collate`, in consecutive parts of about `NODES_PER_BATCH` nodes."""
    counts = (batch.ptr[:-1] // NODES_PER_BATCH).unique_consecutive(return_counts=True)[1]
    for chosen in torch.arange(batch.num_graphs, device=counts.device).split(counts.tolist()):
        yield take(batch, chosen)


def _ranges(starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
    """The joined ranges from `starts` to `ends`, and the range that each element came from."""
    lengths = ends - starts
    owner = torch.repeat_interleave(lengths)
    return torch.arange(len(owner), device=owner.device) + (ends - lengths.cumsum(0))[owner], owner


def _matrix(value: object, layout: Features, number: int, key: str) -> Tensor:
    if not isinstance(value, Tensor):
        raise OGMMError(f"graph {number} has no {key} tensor, and the model takes {layout}")
    matrix = value.unsqueeze(1) if value.dim() == 1 else value
    if matrix.dim() != 2 or matrix.size(1) != layout.width:
        raise OGMMError(
            f"graph {number}: {key} has the shape {list(value.shape)}, but the model takes "
            f"{layout.width} columns, as {layout}; encode the graphs as its training data was"
        )
    return matrix


def _checked(values: Tensor, layout: Features, owner: Tensor, first: int, key: str) -> Tensor:
    if values.is_floating_point() and not values.sum().isfinite():
        _refuse(~values.isfinite().all(1), owner, first, f"has NaN or infinite values in {key}")
    for block, span in layout.spans():
        if block.kind == "categorical":
            column = values[:, span.start]
            outside = (column < 0) | (column >= block.size)
            problem = (
                f"has a value outside 0 to {block.size - 1} in column {span.start} of {key}; give "
                "Features.categorical the sizes of the model's embeddings"
            )
            _refuse(outside, owner, first, problem)
    return values.to(layout.dtype)


def _refuse(bad: Tensor, owner: Tensor, first: int, problem: str) -> None:
    if bad.any():
        raise OGMMError(f"graph {first + int(owner[bad][0])} {problem}")
