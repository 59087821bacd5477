"""Cutting a data set into two source domains and a target, by how densely its graphs are linked."""

from collections.abc import Callable, Iterable, Sequence

from torch_geometric.data import Data

from ogmm.graphs.graphset import GraphSet
from ogmm.runtime.errors import choose

DOMAINS = ("A", "B", "T")


def density(nodes: int, edges: int) -> float:
    """The share of ordered node pairs that are linked; 0 where there is no pair."""
    return edges / (nodes * (nodes - 1)) if nodes > 1 else 0.0


def edges_per_node(nodes: int, edges: int) -> float:
    """The mean out-degree; 0 where there is no node."""
    return edges / nodes if nodes else 0.0


SPLITS: dict[str, Callable[[int, int], float]] = {
    "density": density,
    "edges-per-node": edges_per_node,
}


def split_domains(graphs: Sequence[Data], by: str) -> dict[str, list[int]]:
    """The indices of domains A, B and T: the lowest, middle and highest third by a measure.

    The sort is stable, each domain lists its graphs in sorted order, and T takes the remainder.

    Args:
        graphs: The whole data set. An undirected edge counts twice, as `edge_index` holds it.
        by: The measure, one of `SPLITS`.
    """
    return split_sizes(((graph.num_nodes, graph.num_edges) for graph in graphs), by)


def split_sizes(sizes: Iterable[tuple[int, int]], by: str) -> dict[str, list[int]]:
    """`split_domains` for graphs of which only the numbers of nodes and edges are at hand."""
    measure = choose(SPLITS, by, "split")
    values = [measure(nodes, edges) for nodes, edges in sizes]
    order = sorted(range(len(values)), key=values.__getitem__)
    third = len(order) // 3
    return {"A": order[:third], "B": order[third : 2 * third], "T": order[2 * third :]}


def cut_domains(graphs: GraphSet, by: str) -> dict[str, GraphSet]:
    """The graphs of each domain of `split_domains`."""
    return {name: graphs[rows] for name, rows in split_domains(graphs, by).items()}
