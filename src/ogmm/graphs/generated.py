"""Generated graph domains with a real shift between them, for the demo."""

from dataclasses import dataclass

import networkx as nx
import numpy as np

TYPES = ("a", "b", "c", "d", "e")
CLASSES = ("inactive", "active")


@dataclass(frozen=True)
class Domain:
    """A family of graphs: their sizes, extra edges a node, mix of `TYPES` and share of actives."""

    sizes: tuple[int, int]
    shortcuts: float
    type_mix: tuple[float, ...]
    active_share: float


SOURCES = {
    "A": Domain((10, 22), 0.05, (0.15, 0.1, 0.1, 0.6, 0.05), 0.15),
    "B": Domain((18, 36), 0.5, (0.15, 0.1, 0.1, 0.05, 0.6), 0.3),
}
UNSEEN = (
    Domain((12, 26), 0.1, (0.15, 0.1, 0.1, 0.55, 0.1), 0.6),
    Domain((16, 32), 0.4, (0.15, 0.1, 0.1, 0.1, 0.55), 0.6),
)
"""Domain T mixes two families that are near A and B, as merging assumes, with far more actives."""


def generate(domain: Domain, count: int, rng: np.random.Generator) -> list[nx.Graph]:
    """Labelled graphs of one domain.

    The rule is the same everywhere, and noisy: pairs of a `b` and an `a` tend to hang on active
    graphs, and pairs of a `c` and an `a` on inactive ones.
    """
    graphs = []
    for _ in range(count):
        size, active = int(rng.integers(*domain.sizes)), bool(rng.random() < domain.active_share)
        graph = nx.Graph(label=CLASSES[active])
        graph.add_nodes_from(
            (node, {"type": str(rng.choice(TYPES, p=domain.type_mix))}) for node in range(size)
        )
        graph.add_edges_from(
            (node, int(rng.integers(max(0, node - 4), node))) for node in range(1, size)
        )
        for _ in range(rng.poisson(domain.shortcuts * size)):
            graph.add_edge(*map(int, rng.choice(size, 2, replace=False)))
        for _ in range(1 + rng.poisson(1.5)):
            stem, tip = len(graph), len(graph) + 1
            graph.add_node(stem, type="a")
            graph.add_node(tip, type="b" if (rng.random() < 0.8) == active else "c")
            graph.add_edges_from([(int(rng.integers(size)), stem), (stem, tip)])
        graphs.append(graph)
    return graphs
